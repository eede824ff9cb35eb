import { useLayoutEffect, useRef } from "preact/hooks";
import { useKeys } from "../../hooks/useKeys";
import { usePage } from "../../hooks/usePage";
import { formatState, type View } from "../../model/state";

export const VIEW_TITLES: Record<View, string> = {
  flame: "Flame graph",
  tree: "Call tree",
  functions: "Functions",
  breakdown: "Breakdown",
  heatmap: "Heatmap",
  thread: "Thread",
  compare: "Compare",
  overview: "Overview",
  collectors: "Collectors",
};

/** Links, so that a view can be opened in a new tab. The digits choose them too. */
export function Tabs({ views }: { views: readonly View[] }) {
  const { state, update } = usePage();
  useKeys(Object.fromEntries(views.map((view, index) => [String(index + 1), () => update({ view })])));

  // In a narrow window the tabs scroll.
  const tabs = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    tabs.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [state.view]);

  function follow(event: MouseEvent, view: View) {
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      update({ view });
      // After a click, Enter belongs to the view and not to this link.
      if (event.detail > 0 && event.currentTarget instanceof HTMLElement) {
        event.currentTarget.blur();
      }
    }
  }

  return (
    <nav class="tabs" ref={tabs} aria-label="Views">
      {views.map((view, index) => (
        <a
          key={view}
          href={formatState({ ...state, view })}
          title={`${VIEW_TITLES[view]} (${index + 1})`}
          aria-current={view === state.view ? "page" : undefined}
          onClick={(event) => follow(event, view)}
        >
          {VIEW_TITLES[view]}
        </a>
      ))}
    </nav>
  );
}
