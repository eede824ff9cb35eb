import { useMemo } from "preact/hooks";
import { type Direction, neighbour, zoomOut, zoomToReveal } from "../model/navigate";
import { followPath, pathOf } from "../model/path";
import { type FrameTest, findMatches, type Matches, stepMatch } from "../model/search";
import type { State } from "../model/state";
import { NO_NODE, type Tree } from "../model/tree";
import type { Update } from "./useLinkedState";

/** Where the viewer is in the present tree, and the ways to move. */
export interface Focus {
  zoom: number;
  /** The zoomed function is missing from this tree, and `zoom` is its nearest caller. */
  isZoomMissing: boolean;
  selected: number;
  matches: Matches | undefined;
  select: (node: number) => void;
  move: (direction: Direction) => void;
  goToMatch: (step: 1 | -1) => void;
  zoomTo: (node: number) => void;
  zoomOut: () => void;
}

/** The state holds paths and this finds them in each new tree. That is how zoom and selection survive updates. */
export function useFocus(tree: Tree, state: State, update: Update, test: FrameTest | undefined): Focus {
  const zoomed = useMemo(() => followPath(tree, state.zoom), [tree, state.zoom]);
  const chosen = useMemo(() => state.selection && followPath(tree, state.selection), [tree, state.selection]);
  const matches = useMemo(() => test && findMatches(tree, test), [tree, test]);
  const zoom = zoomed.node;
  const selected = chosen?.complete ? chosen.node : NO_NODE;

  function zoomTo(node: number) {
    update({ zoom: pathOf(tree, node) });
  }

  function select(node: number) {
    update({ selection: node === NO_NODE ? undefined : pathOf(tree, node) }, "tweak");
  }

  function reveal(node: number) {
    if (node === NO_NODE) {
      return;
    }
    const revealing = zoomToReveal(tree, zoom, node);
    if (revealing !== zoom) {
      zoomTo(revealing);
    }
    select(node);
  }

  return {
    zoom,
    isZoomMissing: !zoomed.complete,
    selected,
    matches,
    select,
    move: (direction) => reveal(neighbour(tree, zoom, selected, direction)),
    goToMatch: (step) => reveal(matches === undefined ? NO_NODE : stepMatch(matches, selected, step)),
    zoomTo,
    zoomOut: () => zoomTo(zoomOut(tree, zoom)),
  };
}
