/**
 * The dashboard's state, and its spelling as a link:
 *
 *     ?v=1&query={service="api"}&type=cpu&from=now-1h&until=now&paused=FROM-UNTIL#zoom=PATH&select=PATH&search=TEXT
 *
 * What is asked of the server comes before the `#`, and how the answer is looked at comes after it. Browsers keep the
 * fragment to themselves, so the path of a very deep stack cannot overflow a request line.
 *
 * Links are for ever. Adding a parameter needs no new version; changing the meaning of one does, and `parseState`
 * must then go on reading the old one.
 */
import type { Path } from "./path";
import type { Question } from "./profile";
import { DEFAULT_RANGE, rangeOf, type Span } from "./range";

export const LINK_VERSION = 1;

export interface State extends Question {
  /** What was on screen when updates were paused. `from` and `until` wait, unchanged, for them to resume. */
  paused: Span | undefined;
  zoom: Path;
  selection: Path | undefined;
  search: string;
}

/** The parts of a URL that hold the state. */
export interface Link {
  search: string;
  hash: string;
}

export function parseState(link: Link): State {
  const asked = new URLSearchParams(link.search);
  const viewed = new URLSearchParams(link.hash.slice(1));
  const selection = viewed.get("select");
  return {
    query: asked.get("query") ?? "",
    type: asked.get("type") ?? "",
    from: asked.get("from") || DEFAULT_RANGE.from,
    until: asked.get("until") || DEFAULT_RANGE.until,
    paused: parseSpan(asked.get("paused") ?? ""),
    zoom: parsePath(viewed.get("zoom") ?? ""),
    selection: selection === null ? undefined : parsePath(selection),
    search: viewed.get("search") ?? "",
  };
}

/** A relative URL, so that it holds under any path prefix. */
export function formatState(state: State): string {
  const asked = formatParameters({
    v: String(LINK_VERSION),
    query: state.query || undefined,
    type: state.type || undefined,
    from: state.from,
    until: state.until,
    paused: state.paused && `${state.paused.from}-${state.paused.until}`,
  });
  const viewed = formatParameters({
    zoom: state.zoom.join(".") || undefined,
    select: state.selection?.join("."),
    search: state.search || undefined,
  });
  return viewed === "" ? `?${asked}` : `?${asked}#${viewed}`;
}

export function isFromNewerVersion(link: Link): boolean {
  return Number(new URLSearchParams(link.search).get("v")) > LINK_VERSION;
}

/** What to ask the server. While paused, the range stands still. */
export function questionOf(state: State): Question {
  const { from, until } = state.paused === undefined ? state : rangeOf(state.paused);
  return { query: state.query, type: state.type, from, until };
}

function formatParameters(values: Record<string, string | undefined>): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    if (value !== undefined) {
      parameters.set(name, value);
    }
  }
  return parameters.toString();
}

function parsePath(text: string): Path {
  return text === "" ? [] : text.split(".");
}

function parseSpan(text: string): Span | undefined {
  const match = /^(\d{1,12})-(\d{1,12})$/.exec(text);
  return match === null ? undefined : { from: Number(match[1]), until: Number(match[2]) };
}
