import { NO_NODE, ROOT, type Tree } from "../model/tree";
import { useActionKeys } from "./useActionKeys";
import type { Focus } from "./useFocus";
import { useKeys } from "./useKeys";
import { usePage } from "./usePage";

/** The keys that walk and zoom a flame graph, and act on its selection. */
export function useGraphKeys(tree: Tree, focus: Focus): void {
  const isSearching = usePage().state.search !== "";

  function zoomToSelection() {
    if (focus.selected !== NO_NODE) {
      focus.zoomTo(focus.selected);
    }
  }

  useActionKeys(focus.selected === NO_NODE ? undefined : tree.frame(focus.selected));
  useKeys({
    ArrowUp: () => focus.move("up"),
    ArrowDown: () => focus.move("down"),
    ArrowLeft: () => focus.move("left"),
    ArrowRight: () => focus.move("right"),
    "+": zoomToSelection,
    "=": zoomToSelection,
    "-": focus.zoomOut,
    "0": () => focus.zoomTo(ROOT),
    Enter: (event) => (isSearching ? focus.goToMatch(event.shiftKey ? -1 : 1) : zoomToSelection()),
    ...(!isSearching && { Escape: () => focus.select(NO_NODE) }),
  });
}
