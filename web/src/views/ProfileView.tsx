import { useFocus } from "../hooks/useFocus";
import { useKeys } from "../hooks/useKeys";
import type { Update } from "../hooks/useLinkedState";
import { formatCount, formatWeight } from "../model/format";
import type { Profile } from "../model/profile";
import type { State } from "../model/state";
import { NO_NODE, ROOT } from "../model/tree";
import type { Palette } from "../render/palette";
import { Breadcrumbs } from "./Breadcrumbs";
import { FlameGraph } from "./FlameGraph";
import { ModulePanel } from "./ModulePanel";
import { NodeSummary } from "./NodeSummary";
import { Notice } from "./Notice";
import { QualityPanel } from "./QualityPanel";
import { SearchBox } from "./SearchBox";

interface Props {
  profile: Profile;
  state: State;
  palette: Palette;
  update: Update;
}

/** A profile that has samples: its graph, the controls above and the details below. */
export function ProfileView({ profile, state, palette, update }: Props) {
  const { tree } = profile;
  const focus = useFocus(tree, state, update);
  const setSearch = (search: string) => update({ search }, "tweak");

  function zoomToSelection() {
    if (focus.selected !== NO_NODE) {
      focus.zoomTo(focus.selected);
    }
  }

  useKeys({
    ArrowUp: () => focus.move("up"),
    ArrowDown: () => focus.move("down"),
    ArrowLeft: () => focus.move("left"),
    ArrowRight: () => focus.move("right"),
    "+": zoomToSelection,
    "=": zoomToSelection,
    "-": focus.zoomOut,
    "0": () => focus.zoomTo(ROOT),
    Enter: (event) => (focus.matches ? focus.goToMatch(event.shiftKey ? -1 : 1) : zoomToSelection()),
    Escape: () => (state.search === "" ? focus.select(NO_NODE) : setSearch("")),
  });

  return (
    <>
      <div class="graph-bar">
        <p class="totals">
          <strong>{formatWeight(profile.total, profile.type.unit)}</strong>
          {profile.samples > 0 && <span class="muted"> in {formatCount(profile.samples, "sample")}</span>}
        </p>
        <Breadcrumbs tree={tree} focus={focus} />
        <SearchBox text={state.search} tree={tree} focus={focus} onChange={setSearch} />
      </div>
      {focus.isZoomMissing && <Notice>The zoomed function is not in this profile. Showing its nearest caller.</Notice>}

      <FlameGraph profile={profile} focus={focus} palette={palette} />

      <div class="details">
        <section aria-label="Selection">
          <h2>Selection</h2>
          {focus.selected === NO_NODE ? (
            <p class="muted">
              Click a function to select it, and double-click to zoom. <kbd>?</kbd> lists the keys.
            </p>
          ) : (
            <NodeSummary profile={profile} node={focus.selected} zoom={focus.zoom} palette={palette} />
          )}
        </section>
        <ModulePanel tree={tree} zoom={focus.zoom} palette={palette} />
        <QualityPanel profile={profile} />
      </div>
    </>
  );
}
