import { useMemo } from "preact/hooks";
import { routes } from "../api/client";
import { shownValue } from "../model/load";
import type { FrameTest } from "../model/search";
import type { Parameters } from "../model/state";
import { useAnswer } from "./useAnswer";

const MOST_FUNCTIONS = 10_000;

/** The functions that a search finds on the server, for the answers that do not mark them. */
export function useFound(parameters: Parameters | undefined, revision: unknown): FrameTest | undefined {
  const asked = parameters?.search ? { ...parameters, sort: "total", limit: MOST_FUNCTIONS } : undefined;
  const top = shownValue(useAnswer(routes.top, asked, revision));
  return useMemo(() => {
    const ids = top && new Set(top.functions.map(({ frame }) => frame.id));
    return ids && ((frame) => ids.has(frame.id));
  }, [top]);
}
