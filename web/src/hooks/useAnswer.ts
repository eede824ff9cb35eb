import { useEffect, useRef, useState } from "preact/hooks";
import { failureOf } from "../api/answers";
import { apiUrl, get, type Route } from "../api/client";
import { type Load, reloading, shownValue } from "../model/load";
import type { Question } from "../model/profile";

/** After an answer, wait this many times as long as it took. A slow query then costs the server a bounded share. */
const REST_FACTOR = 4;

/**
 * The answer of a REST route. It is asked for at once when the parameters change, and again, though no more often than
 * `intervalMs`, whenever `revision` does.
 */
export function useAnswer<T>(
  route: Route<T>,
  parameters: Partial<Question>,
  revision: unknown,
  intervalMs: number,
): Load<T> {
  const [load, setLoad] = useState<Load<T>>({ kind: "loading" });
  const markStale = useRef(() => {});
  const url = apiUrl(route.path, parameters);

  // This comes first, so that a new URL and a new revision together make one request.
  useEffect(() => markStale.current(), [revision]);

  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;

    async function keepFresh() {
      let previous: T | undefined;
      while (!signal.aborted) {
        const stale = new Promise<void>((resolve) => {
          markStale.current = resolve;
        });
        const started = performance.now();
        const answer = await get(url, route.decode, signal).then(
          (value): Load<T> => ({ kind: "ready", value }),
          (error): Load<T> => ({ kind: "failed", failure: failureOf(error), previous }),
        );
        if (signal.aborted) {
          return;
        }
        previous = shownValue(answer);
        setLoad(answer);
        await sleep(Math.max(intervalMs, (performance.now() - started) * REST_FACTOR));
        await stale;
      }
    }

    setLoad(reloading);
    keepFresh();
    return () => leaving.abort();
  }, [url, route, intervalMs]);

  return load;
}

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
