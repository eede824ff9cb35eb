import { NO_NODE, ROOT, type Tree } from "./tree";

export type Direction = "up" | "down" | "left" | "right";

/** A node with less of the width than this is hard to make out, even in a narrow window. */
const MIN_VISIBLE_SHARE = 0.005;

/** Where an arrow key leads from `node` in a graph zoomed to `zoom`. At an edge it stays put. */
export function neighbour(tree: Tree, zoom: number, node: number, direction: Direction): number {
  if (node === NO_NODE) {
    return zoom;
  }
  switch (direction) {
    case "up":
      return node === ROOT ? node : tree.parent(node);
    case "down":
      if (node !== zoom && tree.contains(node, zoom)) {
        return tree.lineage(zoom)[tree.depth(node) + 1] ?? node;
      }
      return tree.end(node) > node + 1 ? node + 1 : node;
    case "left":
      return alongRow(tree, zoom, node, -1);
    case "right":
      return alongRow(tree, zoom, node, +1);
  }
}

function alongRow(tree: Tree, zoom: number, node: number, step: number): number {
  for (let other = node + step; tree.contains(zoom, other); other += step) {
    if (tree.depth(other) === tree.depth(node)) {
      return other;
    }
  }
  return node;
}

/** The zoom under which `node` can be seen: the present one if it will do, or else the widest that does. */
export function zoomToReveal(tree: Tree, zoom: number, node: number): number {
  const showsIn = (outer: number) => tree.total(node) >= tree.total(outer) * MIN_VISIBLE_SHARE;
  if (tree.contains(node, zoom) || (tree.contains(zoom, node) && showsIn(zoom))) {
    return zoom;
  }
  return tree.lineage(node).find(showsIn) ?? node;
}

/** The nearest caller that is wider than `zoom`. Stopping at one of the same width would look like no change. */
export function zoomOut(tree: Tree, zoom: number): number {
  let node = zoom;
  while (node !== ROOT && tree.total(node) <= tree.total(zoom)) {
    node = tree.parent(node);
  }
  return node;
}
