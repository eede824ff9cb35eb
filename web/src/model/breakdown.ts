/** The dimensions by which a profile splits, and the way down through them. */
import type { Group, Question } from "./profile";
import { withMatcher } from "./selector";
import { printable } from "./text";

/** What every profile has, besides its labels. */
const BUILT_IN = new Map([
  ["pid", "Process"],
  ["tid", "Thread"],
  ["process", "Process name"],
  ["thread", "Thread name"],
  ["module", "Module"],
  ["function", "Function"],
  ["context", "User, kernel, interrupt"],
  ["syscall", "System call"],
]);

const NEXT = new Map([
  ["service", "host"],
  ["pid", "tid"],
  ["process", "tid"],
  ["tid", "module"],
  ["thread", "module"],
  ["module", "function"],
  ["context", "syscall"],
  ["syscall", "function"],
]);

export function dimensionsOf(labels: readonly string[]): string[] {
  const own = labels.map((label) => (/^(module|function|context|syscall)$/.test(label) ? `label:${label}` : label));
  return [...new Set([...own, ...BUILT_IN.keys()])];
}

export function dimensionTitle(dimension: string): string {
  return BUILT_IN.get(dimension) ?? printable(dimension.replace(/^label:/, ""));
}

/** Below a function there is only its graph. */
export function nextDimension(dimension: string): string | undefined {
  return dimension === "function" ? undefined : (NEXT.get(dimension) ?? "pid");
}

export function groupTitle({ name, detail }: Pick<Group, "name" | "detail">, dimension: string): string {
  return /^(pid|tid)$/.test(dimension) && detail !== "" ? `${detail} (${name})` : name || "(none)";
}

/** Narrows a question by a group's matcher or transform. */
export function narrow({ query, transform }: Question, narrowing: string): Pick<Question, "query" | "transform"> {
  if (/^only_\w+:/.test(narrowing)) {
    return { query, transform: transform.includes(narrowing) ? transform : [...transform, narrowing] };
  }
  return { query: withMatcher(query, narrowing), transform };
}
