import { NO_NODE, type Tree } from "./tree";

export interface Matches {
  /** The matching nodes, heaviest first. */
  nodes: ReadonlySet<number>;
  /** The weight of the stacks that hold a match. A stack with several counts once. */
  weight: number;
}

/** Finds the functions whose name or symbol contains `text`, in any case. Blank text is no search at all. */
export function search(tree: Tree, text: string): Matches | undefined {
  const needle = text.trim().toLowerCase();
  if (needle === "") {
    return undefined;
  }

  const contains = (name = "") => name.toLowerCase().includes(needle);
  const frameMatches = tree.frames.map((frame) => contains(frame.name) || contains(frame.symbol));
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
