import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { apiUrl, get, type Route, routes } from "../api/client";
import { failureOf } from "../api/errors";
import { bestFor, lacksDetail, moreNodes, type Rooted } from "../model/detail";
import { type Failure, shownValue } from "../model/load";
import type { Path } from "../model/path";
import type { Profile } from "../model/profile";
import { formatParameters, type Parameters } from "../model/state";
import { DEFAULT_INTERVAL_MS, REST_FACTOR, sleep, useAnswer } from "./useAnswer";
import { usePage } from "./usePage";

const ZOOM_INTERVAL_MS = 250;

/** Detail stays on screen through a pause, a search or a larger budget, none of which changes the tree's paths. */
function scopeOf(parameters: Parameters): string {
  const { query, type, transform, inverted, base_query } = parameters;
  return formatParameters({ query, type, transform, inverted, base_query });
}

/** Raises the node budget, for a function with more callees than one answer holds. Undefined at the server's limit. */
export function useMoreNodes(): (() => void) | undefined {
  const { state, update } = usePage();
  const nodes = moreNodes(state.nodes);
  return nodes === undefined ? undefined : () => update({ nodes }, "tweak");
}

export interface Detail<T> {
  shown: T;
  isLoading: boolean;
  failure: Failure | undefined;
}

/** The best answer there is for a zoom into `whole`, which `parameters` asked for. It follows updates of `whole`. */
export function useZoomDetail<T extends Rooted>(
  route: Route<T>,
  parameters: Parameters,
  whole: T,
  zoom: Path,
): Detail<T> {
  const isNeeded = useMemo(() => lacksDetail(whole.tree, zoom), [whole, zoom]);
  const load = useAnswer(route, isNeeded ? { ...parameters, root: zoom.join(",") } : undefined, whole, {
    intervalMs: ZOOM_INTERVAL_MS,
    scope: scopeOf(parameters),
  });
  const detail = shownValue(load);
  return {
    shown: useMemo(() => bestFor(zoom, whole, detail), [zoom, whole, detail]),
    isLoading: isNeeded && load.kind === "loading",
    failure: load.kind === "failed" ? load.failure : undefined,
  };
}

const NO_DETAILS: ReadonlyMap<string, Profile> = new Map();

/** Answers rooted at rows of a table, by key. Call `want` with the keys; they are fetched one by one, and kept fresh. */
export function useRowDetails(parameters: Parameters, revision: unknown) {
  const scope = scopeOf(parameters);
  const [held, setHeld] = useState({ scope, details: NO_DETAILS });
  const [failure, setFailure] = useState<Failure>();
  const latest = useRef({ keys: [] as readonly string[], revision, wake: () => {} });
  latest.current.revision = revision;

  useEffect(() => latest.current.wake());
  useEffect(() => {
    const leaving = new AbortController();
    const fetchedAt = new Map<string, unknown>();

    async function fetchRow(key: string) {
      fetchedAt.set(key, latest.current.revision);
      const url = apiUrl(routes.tree.path, { ...parameters, root: key.replaceAll(".", ",") });
      const detail = await get(url, routes.tree.decode, leaving.signal);
      setFailure(undefined);
      setHeld((before) => {
        const kept = [...before.details].filter(
          ([other]) => before.scope === scope && latest.current.keys.includes(other),
        );
        return { scope, details: new Map([...kept, [key, detail]]) };
      });
    }

    async function keepFresh() {
      let restUntil = 0;
      while (!leaving.signal.aborted) {
        const { keys, revision } = latest.current;
        const woken = new Promise<void>((resolve) => {
          latest.current.wake = resolve;
        });
        for (const closed of [...fetchedAt.keys()].filter((key) => !keys.includes(key))) {
          fetchedAt.delete(closed);
        }

        // A row that was just opened does not wait for the rest between refreshes.
        const started = performance.now();
        const stale = keys.filter((key) => fetchedAt.get(key) !== revision);
        const due = started >= restUntil ? stale : stale.filter((key) => !fetchedAt.has(key));
        for (const key of due) {
          await fetchRow(key).catch((error) => leaving.signal.aborted || setFailure(failureOf(error)));
        }
        if (due.length > 0) {
          restUntil = performance.now() + Math.max(DEFAULT_INTERVAL_MS, (performance.now() - started) * REST_FACTOR);
        } else {
          await (stale.length > 0 ? Promise.race([woken, sleep(restUntil - started)]) : woken);
        }
      }
    }

    keepFresh();
    return () => leaving.abort();
  }, [formatParameters(parameters)]);

  function want(keys: readonly string[]) {
    latest.current.keys = keys;
  }
  return { details: held.scope === scope ? held.details : NO_DETAILS, failure, want };
}
