import { type Box, ROW_HEIGHT, widestBoxes } from "../../model/layout";
import type { Scene } from "../../render/flame";

/** Elements cost far more than rectangles. The arrow keys still reach the slivers that are left out. */
const MAX_ITEMS = 200;

export function boxStyle(box: Box) {
  return { left: box.x, top: box.y, width: box.width, height: ROW_HEIGHT };
}

/** What the canvas shows, as text: an invisible element over each box, for screen readers and for tests. */
export function BoxText({ id, scene, selected }: { id: string; scene: Scene; selected: number }) {
  const { boxes, look } = scene;
  return (
    <div class="flame-text">
      {widestBoxes(boxes, MAX_ITEMS, selected).map((box, index) => (
        // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus and names its active item.
        <div
          key={index} // By place, so that a zoom reuses every element.
          id={box.isRest ? undefined : `${id}-${box.node}`}
          role="treeitem"
          aria-level={box.y / ROW_HEIGHT + 1}
          aria-selected={box.node === selected && !box.isRest}
          style={boxStyle(box)}
        >
          {box.isRest ? `More below ${look.name(box.node)}, too small to show` : look.describe(box.node)}
        </div>
      ))}
    </div>
  );
}
