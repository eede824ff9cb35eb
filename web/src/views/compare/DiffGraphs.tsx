import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { routes } from "../../api/client";
import { useMoreNodes, useZoomDetail } from "../../hooks/useDetail";
import { useFocus } from "../../hooks/useFocus";
import { useGraphKeys } from "../../hooks/useGraphKeys";
import { usePage } from "../../hooks/usePage";
import { type Diff, formatDifference, formatValue, nodeChange } from "../../model/diff";
import type { FrameTest } from "../../model/search";
import type { Parameters } from "../../model/state";
import { NO_NODE } from "../../model/tree";
import { diffLook, profileLook } from "../../render/looks";
import { changeColour } from "../../render/palette";
import { FlameGraph } from "../graph/FlameGraph";
import { BoxSummary, SelectionBar } from "../graph/NodeSummary";
import { ZoomTrail } from "../graph/ZoomTrail";
import { DirectionSwitch } from "../parts/DirectionSwitch";
import { Notice } from "../parts/Notice";

interface Props {
  whole: Diff;
  parameters: Parameters;
  found: FrameTest | undefined;
  /** Controls for the bar above. */
  children: ComponentChildren;
}

/** One graph coloured by change, or the two sides next to each other. Those share their zoom and selection. */
export function DiffGraphs({ whole, parameters, found, children }: Props) {
  const { state, update, palette } = usePage();
  const { shown: diff, isLoading, failure } = useZoomDetail(routes.diff, parameters, whole, state.zoom);
  const focus = useFocus(diff.tree, state, update, found);
  const { zoom, matches, selected } = focus;
  const onMore = useMoreNodes();
  useGraphKeys(diff.tree, focus);

  const graphs = useMemo(() => {
    const side = (label: string, tree = diff.targetTree) => ({
      label,
      tree,
      look: profileLook(tree, diff.type.unit, { zoom, matches }, palette),
    });
    return state.layout === "sides"
      ? [side("Baseline graph", diff.baseTree), side("Target graph")]
      : [{ label: "Differential flame graph", tree: diff.tree, look: diffLook(diff, { zoom, matches }, palette) }];
  }, [diff, zoom, matches, palette, state.layout]);

  const summary = (node: number) => <ChangeSummary diff={diff} node={node} inverted={state.inverted} />;
  return (
    <div class="pane" aria-busy={isLoading}>
      {failure && <Notice>Cannot load the detail: {failure.message}</Notice>}
      <div class="view-bar">
        {children}
        <DirectionSwitch />
        <ZoomTrail tree={diff.tree} focus={focus} isRefining={isLoading} onMore={onMore} />
      </div>
      <div class="split even">
        {graphs.map((graph) => (
          <div class="pane" key={graph.label}>
            {graphs.length > 1 && <h2 class="caption">{graph.label.replace(" graph", "")}</h2>}
            <FlameGraph {...graph} focus={focus} summary={summary} onMore={onMore} />
          </div>
        ))}
      </div>
      <SelectionBar frame={selected === NO_NODE ? undefined : diff.tree.frame(selected)}>
        {selected !== NO_NODE && summary(selected)}
        {selected === NO_NODE && graphs.length > 1 && (
          <p class="muted clipped">Zoom and selection apply to both sides.</p>
        )}
        {selected === NO_NODE && graphs.length === 1 && (
          <ul class="legend" aria-label="Key">
            <li>
              <span class="swatch" style={{ backgroundColor: changeColour(1, palette) }} />+ grew
            </li>
            <li>
              <span class="swatch" style={{ backgroundColor: changeColour(-1, palette) }} />− shrank
            </li>
            {diff.unjudged === undefined && <li>▲▼ the function changed beyond noise</li>}
            <li class="muted">Width is the mean of both sides' shares</li>
          </ul>
        )}
      </SelectionBar>
    </div>
  );
}

function ChangeSummary({ diff, node, inverted }: { diff: Diff; node: number; inverted: boolean }) {
  const frame = diff.tree.frame(node);
  const judged = diff.functions.find((each) => each.frame.id === frame.id);
  const isSignificant = judged?.self.isSignificant || judged?.total.isSignificant;

  function figure(label: string, column: "self" | "total"): [string, ...string[]] {
    const change = nodeChange(diff, node, column);
    const values = `${formatValue(diff, change.base)} → ${formatValue(diff, change.target)}`;
    return [label, values, formatDifference(diff, change)];
  }

  return (
    <BoxSummary
      frame={frame}
      facts={[
        diff.unjudged === undefined && frame.kind !== "root" && (isSignificant ? "beyond noise" : "within noise"),
      ]}
      figures={inverted ? [figure("Total", "total")] : [figure("Total", "total"), figure("Self", "self")]}
    />
  );
}
