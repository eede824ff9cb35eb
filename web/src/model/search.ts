import { type Frame, NO_NODE, type Tree } from "./tree";

/** Tells the functions that a search found. */
export type FrameTest = (frame: Frame) => boolean;

export interface Matches {
  /** The matching nodes, heaviest first. */
  nodes: ReadonlySet<number>;
  /** The weight of the stacks that hold a match. A stack with several counts once. */
  weight: number;
}

export const markedByServer: FrameTest = (frame) => frame.matches === true;

/** For a page without a server: names and symbols that contain `text`, in any case. Blank text is no search at all. */
export function containing(text: string): FrameTest | undefined {
  const needle = text.trim().toLowerCase();
  const contains = (name = "") => name.toLowerCase().includes(needle);
  return needle === "" ? undefined : (frame) => contains(frame.name) || contains(frame.symbol);
}

export function findMatches(tree: Tree, test: FrameTest): Matches {
  const frameMatches = tree.frames.map(test);
  const nodes = [];
  let weight = 0;
  let countedUntil = 0;

  for (let node = 1; node < tree.size; node++) {
    if (!frameMatches[tree.frameIndex(node)]) {
      continue;
    }
    nodes.push(node);
    if (node >= countedUntil) {
      weight += tree.total(node);
      countedUntil = tree.end(node);
    }
  }
  return { nodes: new Set(nodes.sort((a, b) => tree.total(b) - tree.total(a))), weight };
}

/** The match after or before `current`, going round. From anywhere else, the first or the last. */
export function stepMatch(matches: Matches, current: number, step: 1 | -1): number {
  const nodes = [...matches.nodes];
  const index = nodes.indexOf(current);
  const next = index === -1 && step === -1 ? -1 : (index + step) % nodes.length;
  return nodes.at(next) ?? NO_NODE;
}
