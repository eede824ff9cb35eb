import type { ComponentChildren } from "preact";
import { useCallback } from "preact/hooks";
import type { Focus } from "../../hooks/useFocus";
import { type Box, layOut } from "../../model/layout";
import { NO_NODE, type Tree } from "../../model/tree";
import type { Look } from "../../render/flame";
import { BoxGraph } from "./BoxGraph";

interface Props {
  label: string;
  tree: Tree;
  focus: Focus;
  look: Look;
  summary: (node: number) => ComponentChildren;
  /** Asks for a larger node budget, where there is one to be had. */
  onMore: (() => void) | undefined;
}

/** How many callers stay in view above a function that was zoomed to. */
const CONTEXT_ROWS = 4;

export function FlameGraph({ label, tree, focus, look, summary, onMore }: Props) {
  const { zoom, selected } = focus;
  const layOutTree = useCallback((width: number) => layOut(tree, zoom, width), [tree, zoom]);
  const canLoad = tree.omitted(zoom) > 0 && onMore !== undefined;

  function open({ node, isRest }: Box) {
    if (!isRest || node !== zoom) {
      focus.zoomTo(node);
    } else if (canLoad) {
      onMore();
    }
  }

  function wayIn(node: number): string {
    if (node !== zoom) {
      return "Double-click to zoom in on it.";
    }
    return canLoad ? "Double-click to load more." : "The arrow keys and the tables reach it.";
  }

  return (
    <BoxGraph
      label={label}
      layOut={layOutTree}
      look={look}
      topRow={tree.depth(zoom) - CONTEXT_ROWS}
      selected={selected}
      selectedRow={selected === NO_NODE ? undefined : tree.depth(selected)}
      frameOf={(node) => tree.frame(node)}
      tooltip={({ node, isRest }) => (
        <>
          {isRest && <p class="rest">More below this function is too small to show. {wayIn(node)}</p>}
          {summary(node)}
        </>
      )}
      onSelect={focus.select}
      onOpen={open}
    />
  );
}
