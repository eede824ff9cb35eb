import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { apiUrl, get, type Route } from "../api/client";
import { failureOf } from "../api/errors";
import { type Load, reloading, shownValue } from "../model/load";
import type { Parameters } from "../model/state";

/** After an answer, wait this many times as long as it took. A slow query then costs the server a bounded share. */
export const REST_FACTOR = 4;
export const DEFAULT_INTERVAL_MS = 1000;

interface Options {
  intervalMs?: number;
  /** An earlier answer stays on screen while the next one loads, but only as long as this stays the same. */
  scope?: string;
}

/**
 * The answer of a REST route. It is asked for at once when the parameters change, and again, though no more often than
 * the interval, whenever `revision` does. Without parameters nothing is asked, and nothing is kept.
 */
export function useAnswer<T>(
  route: Route<T>,
  parameters: Parameters | undefined,
  revision: unknown,
  { intervalMs = DEFAULT_INTERVAL_MS, scope = "" }: Options = {},
): Load<T> {
  const [last, setLast] = useState<{ url: string; scope: string; load: Load<T> }>();
  const markStale = useRef(() => {});
  const url = parameters && apiUrl(route.path, parameters);

  // This comes first, so that a new URL and a new revision together make one request.
  useLayoutEffect(() => markStale.current(), [revision]);

  useLayoutEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;

    async function keepFresh(url: string) {
      let previous: T | undefined;
      while (!signal.aborted) {
        const stale = new Promise<void>((resolve) => {
          markStale.current = resolve;
        });
        const started = performance.now();
        const load = await get(url, route.decode, signal).then(
          (value): Load<T> => ({ kind: "ready", value }),
          (error): Load<T> => ({ kind: "failed", failure: failureOf(error), previous }),
        );
        if (signal.aborted) {
          return;
        }
        previous = shownValue(load);
        setLast({ url, scope, load });
        await sleep(Math.max(intervalMs, (performance.now() - started) * REST_FACTOR));
        await stale;
      }
    }

    if (url === undefined) {
      setLast(undefined);
    } else {
      keepFresh(url);
    }
    return () => leaving.abort();
  }, [url, scope, intervalMs]);

  if (url === undefined || last?.scope !== scope) {
    return { kind: "loading" };
  }
  return last.url === url ? last.load : reloading(last.load);
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
