import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { failureOf } from "../api/answers";
import { apiUrl, get, routes } from "../api/client";
import { type Connection, LiveProfile } from "../api/live";
import { type Failure, type Load, reloading } from "../model/load";
import type { Profile, Question } from "../model/profile";
import { rangeOf } from "../model/range";

/** The profile that answers `question`: pushed by the server as it changes, or fetched once while paused. */
export function useProfile(question: Question, isPaused: boolean): [Load<Profile>, Connection] {
  const [load, setLoad] = useState<Load<Profile>>({ kind: "loading" });
  const [connection, setConnection] = useState<Connection>("connecting");
  const urlOnScreen = useRef("");
  const { query, type, from, until } = question;

  // A layout effect, so that not even one more push lands after a pause.
  useLayoutEffect(() => {
    function onProfile(profile: Profile) {
      urlOnScreen.current = apiUrl(routes.tree.path, { query, type, ...rangeOf(profile.span) });
      setLoad({ kind: "ready", value: profile });
    }
    function onFailure(failure: Failure) {
      urlOnScreen.current = "";
      setLoad({ kind: "failed", failure });
    }
    function startLoading() {
      urlOnScreen.current = "";
      setLoad(reloading);
    }

    if (!isPaused) {
      startLoading();
      const live = new LiveProfile({ query, type, from, until }, { onProfile, onFailure, onConnection: setConnection });
      return () => live.close();
    }

    // Pausing keeps the very tree on screen. Asking again would add the samples that have arrived since.
    setConnection("closed");
    const url = apiUrl(routes.tree.path, { query, type, from, until });
    if (url === urlOnScreen.current) {
      return undefined;
    }

    const leaving = new AbortController();
    const { signal } = leaving;
    startLoading();
    get(url, routes.tree.decode, signal).then(
      (profile) => signal.aborted || onProfile(profile),
      (error) => signal.aborted || onFailure(failureOf(error)),
    );
    return () => leaving.abort();
  }, [query, type, from, until, isPaused]);

  return [load, connection];
}
