/** One thread's samples in order of time, as calls: a function lasts for as long as it stays on the stack. */
import { type Box, type Layout, MIN_BOX_WIDTH, ROW_HEIGHT } from "./layout";
import type { Summary } from "./profile";
import type { Span } from "./range";
import type { Frame } from "./tree";

/** As the server sends them. Stacks are nodes of a tree whose parents come first. */
export interface Samples {
  frames: readonly Frame[];
  parent: readonly number[];
  frame: readonly number[];
  time: readonly number[];
  node: readonly number[];
  weight: readonly number[];
}

export interface Call extends Span {
  frame: Frame;
  depth: number;
  weight: number;
  samples: number;
}

export interface Sequence extends Summary {
  /** By their start, callers first. */
  calls: Call[];
  /** From the first sample to the last. */
  extent: Span;
  depth: number;
  isCut: boolean;
}

/** Samples that are up to this many times their length apart are drawn as touching. */
const JITTER_FACTOR = 1.5;
/** A thread that often waits has gaps everywhere. Its calls carry on across those up to this many times the usual. */
const PAUSE_FACTOR = 4;
const SHORTEST_WINDOW_SECONDS = 0.001;

export function callsOf(samples: Samples, isTime: boolean): Call[] {
  const calls: Call[] = [];
  const open: { node: number; call: Call }[] = [];
  const typicalGap = medianGap(samples.time);
  let previous = Number.NEGATIVE_INFINITY;

  samples.time.forEach((until, index) => {
    // A sample stands for the time that led up to it.
    const weight = samples.weight[index] ?? 0;
    const length = isTime ? weight / 1e9 : typicalGap;
    const touches = until - previous <= length * JITTER_FACTOR;
    const follows = touches || until - previous <= typicalGap * PAUSE_FACTOR;
    const from = touches ? previous : until - length;
    const stack = stackOf(samples, samples.node[index] ?? 0);
    const firstNew = open.findIndex(({ node }, depth) => node !== stack[depth]);
    open.length = !follows ? 0 : firstNew === -1 ? open.length : firstNew;

    for (const node of stack.slice(open.length)) {
      const frame = samples.frames[samples.frame[node] ?? -1];
      if (frame === undefined) {
        throw new Error(`node ${node} has no frame`);
      }
      const call = { frame, depth: open.length, from, until, weight: 0, samples: 0 };
      calls.push(call);
      open.push({ node, call });
    }
    for (const { call } of open) {
      call.until = until;
      call.weight += weight;
      call.samples++;
    }
    previous = until;
  });
  return calls;
}

function stackOf({ parent }: Samples, leaf: number): number[] {
  const stack = [];
  for (let node = leaf; node > 0; node = parent[node] ?? 0) {
    if ((parent[node] ?? node) >= node) {
      throw new Error(`node ${node} comes before its parent`);
    }
    stack.push(node);
  }
  return stack.reverse();
}

function medianGap(times: readonly number[]): number {
  const gaps = Float64Array.from(times.slice(1), (time, index) => time - (times[index] ?? time)).sort();
  return gaps[gaps.length >> 1] || SHORTEST_WINDOW_SECONDS;
}

/** A box's node is its call's index. Of the calls that share one pixel, the first is drawn. */
export function layOutCalls({ calls, depth }: Pick<Sequence, "calls" | "depth">, window: Span, width: number): Layout {
  const scale = width / (window.until - window.from);
  const takenUntil = new Float64Array(depth);
  const boxes: Box[] = [];

  calls.forEach((call, node) => {
    const x = Math.max((call.from - window.from) * scale, takenUntil[call.depth] ?? 0);
    const right = Math.min((call.until - window.from) * scale, width);
    if (right > x) {
      const box = { node, x, y: call.depth * ROW_HEIGHT, width: Math.max(right - x, MIN_BOX_WIDTH) };
      takenUntil[call.depth] = x + box.width;
      boxes.push(box);
    }
  });
  return { boxes, height: depth * ROW_HEIGHT };
}

/** Scales the window about `anchor`, from 0 to 1, and moves it by `shift` of its length. It stays within `extent`. */
export function moveWindow(window: Span, extent: Span, { scale = 1, anchor = 0.5, shift = 0 }): Span {
  const before = window.until - window.from;
  const length = Math.min(Math.max(before * scale, SHORTEST_WINDOW_SECONDS), extent.until - extent.from);
  const wanted = window.from + (before - length) * anchor + before * shift;
  const from = Math.max(extent.from, Math.min(wanted, extent.until - length));
  return { from, until: from + length };
}

/** Round times within `span`, at most `count` of them. */
export function ticksIn(span: Span, count: number): number[] {
  const least = (span.until - span.from) / Math.max(1, count);
  const power = 10 ** Math.floor(Math.log10(least));
  const steps =
    least > 10 && least <= 3600 ? [15, 30, 60, 120, 300, 600, 1800, 3600] : [1, 2, 5, 10].map((n) => n * power);
  const step = steps.find((each) => each >= least) ?? least;
  const first = Math.ceil(span.from / step);
  return Array.from({ length: Math.ceil(span.until / step) - first }, (_, index) => (first + index) * step);
}
