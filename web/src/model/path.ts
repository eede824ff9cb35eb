import { ROOT, type Tree } from "./tree";

/** Names a node by the frames that lead to it, so that it can be found again in the next tree. The root is `[]`. */
export type Path = readonly string[];

/** A step only has to tell siblings apart, so half of a frame's id is plenty, and links stay half as long. */
const STEP_DIGITS = 8;

function stepTo(tree: Tree, node: number): string {
  return tree.frame(node).id.slice(-STEP_DIGITS);
}

export function pathOf(tree: Tree, node: number): Path {
  return tree
    .lineage(node)
    .slice(1)
    .map((ancestor) => stepTo(tree, ancestor));
}

/** Follows a path as far as this tree has it. */
export function followPath(tree: Tree, path: Path): { node: number; complete: boolean } {
  let node = ROOT;
  for (const step of path) {
    const next = [...tree.children(node)].find((child) => stepTo(tree, child) === step);
    if (next === undefined) {
      return { node, complete: false };
    }
    node = next;
  }
  return { node, complete: true };
}
