/** A big tree arrives cut. A zoom is drawn at once from that, and again from an answer that is rooted at the zoom. */
import { followPath, type Path, pathOf, startsWith } from "./path";
import type { Tree } from "./tree";

export interface Rooted {
  tree: Tree;
  /** The node below which the answer's budget was spent. */
  root: number;
}

export const DEFAULT_NODES = 8192;
export const MOST_NODES = 262_144;

/** The next larger node budget, or undefined at the server's limit. */
export function moreNodes(nodes: number): number | undefined {
  return nodes < MOST_NODES ? Math.min((nodes || DEFAULT_NODES) * 4, MOST_NODES) : undefined;
}

/** Whether the server has more at or below `zoom` than the whole tree holds. */
export function lacksDetail(whole: Tree, zoom: Path): boolean {
  const { node, complete } = followPath(whole, zoom);
  return zoom.length > 0 && (complete ? whole.isCut(node) : whole.omitted(node) > 0);
}

/** The answer that shows `zoom` best. `detail` may still be that of an earlier zoom. */
export function bestFor<T extends Rooted>(zoom: Path, whole: T, detail: T | undefined): T {
  if (detail === undefined) {
    return whole;
  }
  const reach = ({ tree }: T) => tree.depth(followPath(tree, zoom).node);
  const coversZoom = startsWith(zoom, pathOf(detail.tree, detail.root));
  return reach(detail) > reach(whole) || (coversZoom && reach(detail) === reach(whole)) ? detail : whole;
}
