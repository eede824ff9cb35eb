import { ROOT, type Tree } from "./tree";

/** Names a node by the frames that lead to it, so that it can be found again in the next tree. The root is `[]`. */
export type Path = readonly string[];

/** A step only has to tell siblings apart, so half of a frame's id is plenty. The server's `root` takes the same. */
const STEP_DIGITS = 8;

export function stepTo(tree: Tree, node: number): string {
  return tree.frame(node).id.slice(0, STEP_DIGITS);
}

export function pathOf(tree: Tree, node: number): Path {
  return tree
    .lineage(node)
    .slice(1)
    .map((ancestor) => stepTo(tree, ancestor));
}

/** Reads steps joined by dots, up to the first that is none. */
export function parsePath(text: string): Path {
  const steps = text.split(".");
  const end = steps.findIndex((step) => !/^[0-9a-f]{8}$/.test(step));
  return end === -1 ? steps : steps.slice(0, end);
}

export function startsWith(path: Path, start: Path): boolean {
  return start.every((step, index) => path[index] === step);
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
