import { formatShare, formatWeight } from "../model/format";
import { type Box, ROW_HEIGHT, widestBoxes } from "../model/layout";
import { moduleName } from "../model/modules";
import { ROOT } from "../model/tree";
import type { Scene } from "../render/flame";

/** Elements cost far more than rectangles. The arrow keys still reach the slivers that are left out. */
const MAX_ITEMS = 400;

export function itemId(node: number): string {
  return `node-${node}`;
}

export function boxStyle(box: Box) {
  return { left: box.x, top: box.y, width: box.width, height: ROW_HEIGHT };
}

/** What the canvas shows, as text: an invisible element over each box, for screen readers and for tests. */
export function FlameText({ scene, unit, selected }: { scene: Scene; unit: string; selected: number }) {
  const { tree, matches } = scene;

  function describe(node: number): string {
    const frame = tree.frame(node);
    const parts = [frame.name, formatShare(tree.total(node), tree.total(ROOT)), formatWeight(tree.total(node), unit)];
    if (node !== ROOT) {
      parts.push(`in ${moduleName(frame)}`);
    }
    if (matches?.nodes.has(node)) {
      parts.push("match");
    }
    return parts.join(", ");
  }

  return (
    <div class="flame-text">
      {widestBoxes(scene.boxes, MAX_ITEMS, selected).map((box) => (
        // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus and names its active item.
        <div
          key={box.node}
          id={itemId(box.node)}
          role="treeitem"
          aria-level={tree.depth(box.node) + 1}
          aria-selected={box.node === selected}
          style={boxStyle(box)}
        >
          {describe(box.node)}
        </div>
      ))}
    </div>
  );
}
