/** Two profiles compared. */
import type { Rooted } from "./detail";
import { formatShare, formatWeight } from "./format";
import type { ProfileType, Summary } from "./profile";
import type { Span } from "./range";
import { rangeOf } from "./range";
import type { Parameters, State } from "./state";
import { type Frame, type NodeColumns, ROOT, Tree } from "./tree";

export interface Side extends Omit<Summary, "type"> {
  /** A weight times this is its normalised value. */
  scale: number;
}

/** Normalised values. */
export interface Change {
  base: number;
  target: number;
  isSignificant: boolean;
}

export interface FunctionChange {
  frame: Frame;
  self: Change;
  total: Change;
}

/** The three trees have the same nodes. In `tree` a node weighs its mean share, so that what vanished still shows. */
export interface DiffTrees {
  tree: Tree;
  baseTree: Tree;
  targetTree: Tree;
}

export interface Diff extends Rooted, DiffTrees {
  type: ProfileType;
  normalize: string;
  base: Side;
  target: Side;
  /** Why noise was not judged, if it was not. */
  unjudged: string | undefined;
  functionCount: number;
  significantCount: number;
  functions: FunctionChange[];
}

export function diffTrees(frames: readonly Frame[], base: NodeColumns, target: NodeColumns): DiffTrees {
  const [baseTotal, targetTotal] = [base.total[ROOT] || 1, target.total[ROOT] || 1];
  const mean = (column: "self" | "total") =>
    target[column].map((weight, node) => (weight / targetTotal + (base[column][node] ?? 0) / baseTotal) / 2);
  return {
    tree: new Tree(frames, { ...target, self: mean("self"), total: mean("total") }),
    baseTree: new Tree(frames, base),
    targetTree: new Tree(frames, target),
  };
}

export function nodeChange(diff: Diff, node: number, column: "self" | "total"): Change {
  return {
    base: diff.baseTree[column](node) * diff.base.scale,
    target: diff.targetTree[column](node) * diff.target.scale,
    isSignificant: false,
  };
}

export function difference({ base, target }: Change): number {
  // Scaling leaves equal shares a last digit apart.
  return Math.abs(target - base) > Math.max(base, target) * 1e-9 ? target - base : 0;
}

type Units = Pick<Diff, "normalize" | "type">;

export function formatValue({ normalize, type }: Units, value: number): string {
  if (normalize === "share") {
    return formatShare(value, 1);
  }
  return `${formatWeight(value, type.unit)}${normalize === "rate" ? "/s" : " each"}`;
}

/** With its sign, so that colour is never the only cue. Shares change by percentage points. */
export function formatDifference(units: Units, change: Change): string {
  const by = difference(change);
  const size = formatValue(units, Math.abs(by));
  if (size.startsWith("<")) {
    return "≈0";
  }
  return by === 0 ? "±0" : `${by > 0 ? "+" : "−"}${units.normalize === "share" ? size.replace("%", " pp") : size}`;
}

export function formatGrowth(before: number, after: number): string {
  if (before === 0 || after === 0) {
    return before === after ? "" : before === 0 ? "new" : "gone";
  }
  if (after >= before * 10) {
    return `×${Math.round(after / before).toLocaleString("en-US")}`;
  }
  const percent = Math.round((after / before - 1) * 100);
  return percent === 0 ? "±0%" : `${percent > 0 ? "+" : "−"}${Math.abs(percent)}%`;
}

/** The parameters that describe the baseline of a target that covers `span`. */
export function baselineOf(state: State, span: Span): Parameters {
  const earlier = (time: number) => Math.max(0, time - state.shift);
  const range =
    state.shift > 0
      ? rangeOf({ from: earlier(span.from), until: earlier(span.until) })
      : { from: state.baseFrom, until: state.baseUntil };
  return {
    base_query: state.baseQuery,
    base_from: range.from,
    base_until: range.until,
    normalize: state.normalize,
    ...(state.normalize === "work" && { work: state.work, base_work: state.baseWork }),
  };
}
