import { NO_NODE, type Tree } from "./tree";

export const ROW_HEIGHT = 20;

/** Anything narrower could be neither seen nor pointed at. */
export const MIN_BOX_WIDTH = 1;

/** A node's place in the whole graph, in CSS pixels. The root is at the top. */
export interface Box {
  node: number;
  x: number;
  y: number;
  width: number;
  /** It stands for the callees of `node` that are too small to draw, or were not sent. */
  isRest?: boolean;
}

export interface Layout {
  /** In preorder. */
  boxes: Box[];
  height: number;
}

/** Spreads `zoom` and its callers over the whole width, with its callees below in proportion. */
export function layOut(tree: Tree, zoom: number, width: number): Layout {
  const boxes: Box[] = tree.lineage(zoom).map((node) => ({ node, x: 0, y: tree.depth(node) * ROW_HEIGHT, width }));
  const scale = tree.total(zoom) > 0 ? width / tree.total(zoom) : 0;
  let deepest = tree.depth(zoom);

  function addRest(parent: number) {
    let drawnUntil = tree.start(parent);
    for (let child = parent + 1; child < tree.end(parent); child = tree.end(child)) {
      if (tree.total(child) * scale >= MIN_BOX_WIDTH) {
        drawnUntil = tree.start(child) + tree.total(child);
      }
    }
    const restWidth = (tree.start(parent) + tree.total(parent) - tree.self(parent) - drawnUntil) * scale;
    if (restWidth >= MIN_BOX_WIDTH) {
      const depth = tree.depth(parent) + 1;
      const x = (drawnUntil - tree.start(zoom)) * scale;
      boxes.push({ node: parent, x, y: depth * ROW_HEIGHT, width: restWidth, isRest: true });
      deepest = Math.max(deepest, depth);
    }
  }

  addRest(zoom);
  let node = zoom + 1;
  while (node < tree.end(zoom)) {
    const boxWidth = tree.total(node) * scale;
    if (boxWidth < MIN_BOX_WIDTH) {
      node = tree.end(node);
      continue;
    }
    const x = (tree.start(node) - tree.start(zoom)) * scale;
    boxes.push({ node, x, y: tree.depth(node) * ROW_HEIGHT, width: boxWidth });
    deepest = Math.max(deepest, tree.depth(node));
    addRest(node);
    node++;
  }
  return { boxes, height: (deepest + 1) * ROW_HEIGHT };
}

/** The boxes that show in a window of `height` pixels, scrolled to `top`. */
export function boxesInView(layout: Layout, top: number, height: number): Box[] {
  return layout.boxes.filter((box) => box.y + ROW_HEIGHT > top && box.y < top + height);
}

export function boxAt(boxes: readonly Box[], x: number, y: number): Box | undefined {
  return boxes.find((box) => y >= box.y && y < box.y + ROW_HEIGHT && x >= box.x && x < box.x + box.width);
}

/** The `limit` widest boxes and that of the node `keep`, still in order. */
export function widestBoxes(boxes: readonly Box[], limit: number, keep = NO_NODE): readonly Box[] {
  if (boxes.length <= limit) {
    return boxes;
  }
  const widest = new Set([...boxes].sort((a, b) => b.width - a.width).slice(0, limit));
  return boxes.filter((box) => widest.has(box) || box.node === keep);
}
