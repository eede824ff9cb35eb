/** A timeline of short steps, folded: each column is one second, which runs from the top down. */
import type { Timeline } from "./profile";
import type { Span } from "./range";

export const CELLS_PER_SECOND = 50;

/** The server sends up to 50,000 values. */
const MOST_SECONDS = 960;
/** A few columns would stretch into bars. */
const LEAST_SECONDS = 30;

export interface Heatmap {
  /** The second of the first column. */
  from: number;
  columns: number;
  /** In order of time. */
  cells: number[];
  /** The weight that gets the strongest colour. */
  ceiling: number;
}

/** The whole seconds at the end of `span` that a heatmap can show. */
export function heatmapSpan(span: Span): Span {
  const until = Math.ceil(span.until);
  return { from: Math.max(Math.floor(span.from), until - MOST_SECONDS), until };
}

/** Leaves out the empty seconds before the first sample. */
export function foldTimeline({ span, values }: Pick<Timeline, "span" | "values">): Heatmap {
  const seconds = Math.ceil(values.length / CELLS_PER_SECOND);
  const empty = Math.floor(values.findIndex((weight) => weight > 0) / CELLS_PER_SECOND);
  const skipped = Math.max(0, Math.min(empty, seconds - LEAST_SECONDS));
  const cells = values.slice(skipped * CELLS_PER_SECOND);

  // One spike must not wash out the rest.
  const busy = Float64Array.from(cells.filter((weight) => weight > 0)).sort();
  const ceiling = busy[Math.floor(busy.length * 0.995)] ?? 1;
  return { from: span.from + skipped, columns: seconds - skipped, cells, ceiling };
}

/** The cell at a point whose coordinates run from 0 to 1. Points outside go to the nearest. */
export function cellAt({ columns }: Heatmap, x: number, y: number): number {
  const within = (share: number, count: number) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
  return within(x, columns) * CELLS_PER_SECOND + within(y, CELLS_PER_SECOND);
}

/** The time from one cell to another, both included. */
export function spanOfCells({ from }: Heatmap, one: number, other: number): Span {
  return {
    from: from + Math.min(one, other) / CELLS_PER_SECOND,
    until: from + (Math.max(one, other) + 1) / CELLS_PER_SECOND,
  };
}
