import { useMemo } from "preact/hooks";
import { routes } from "../../api/client";
import { useAnswer } from "../../hooks/useAnswer";
import { useFound } from "../../hooks/useFound";
import { usePage } from "../../hooks/usePage";
import { baselineOf, type Diff } from "../../model/diff";
import { formatCount, formatWeight } from "../../model/format";
import { shownValue } from "../../model/load";
import { describeSpan, rangeOf } from "../../model/range";
import type { FrameTest } from "../../model/search";
import { Segments } from "../parts/Choice";
import { LoadFailure } from "../parts/FailureView";
import { Notice, Warnings } from "../parts/Notice";
import type { ViewProps } from "../shell/view";
import { BaselineBar } from "./BaselineBar";
import { ChangeTable } from "./ChangeTable";
import { DiffGraphs } from "./DiffGraphs";

/** Significant changes come first, so this holds them all in any but a wholly changed program. */
const MOST_FUNCTIONS = 2000;

export function CompareView({ profile, question, search }: ViewProps) {
  const { state, update } = usePage();
  const lacksWork = state.normalize === "work" && (state.work === "" || state.baseWork === "");
  const parameters = {
    ...question,
    ...baselineOf(state, profile.span),
    inverted: state.inverted,
    max_nodes: state.layout === "table" ? 1 : state.nodes,
    limit: MOST_FUNCTIONS,
  };
  const scope = String(state.layout === "table");
  const load = useAnswer(routes.diff, lacksWork ? undefined : parameters, profile, { scope });
  const diff = shownValue(load);

  const baseQuestion = diff && { ...question, query: state.baseQuery || question.query, ...rangeOf(diff.base.span) };
  const inBase = useFound(baseQuestion && { ...baseQuestion, ...search }, profile);
  const inTarget = useFound({ ...question, ...search }, profile);
  const found = useMemo(
    (): FrameTest | undefined => inTarget && ((frame) => inTarget(frame) || Boolean(inBase?.(frame))),
    [inBase, inTarget],
  );

  const layouts = (
    <Segments
      label="Layout"
      value={state.layout}
      options={[
        ["diff", "Difference"],
        ["sides", "Side by side"],
        ["table", "Table"],
      ]}
      onChange={(layout) => update({ layout })}
    />
  );

  return (
    <>
      <BaselineBar span={profile.span} failure={load.kind === "failed" ? load.failure : undefined} />
      <Warnings of={diff?.base.warnings.map((warning) => `Baseline: ${warning}`)} />
      <LoadFailure load={load} />
      {lacksWork && (
        <section class="blank">
          <h2>How much work did each side do?</h2>
          <p class="muted">Give two counts above, such as requests served. Cost for each tells slower from busier.</p>
        </section>
      )}
      {diff && <Verdict diff={diff} />}
      {diff && state.layout === "table" && (
        <div class="pane">
          <div class="view-bar">{layouts}</div>
          <ChangeTable diff={diff} found={found} />
        </div>
      )}
      {diff && state.layout !== "table" && (
        <DiffGraphs whole={diff} parameters={parameters} found={found}>
          {layouts}
        </DiffGraphs>
      )}
    </>
  );
}

function Verdict({ diff }: { diff: Diff }) {
  const { base, target, unjudged, significantCount, functionCount } = diff;
  return (
    <>
      {unjudged !== undefined && (
        <Notice>
          Noise is not judged: {unjudged.replace(/\.$/, "")}.{base.total === 0 && " Choose another baseline above."}
        </Notice>
      )}
      <section class="verdict" aria-label="Verdict">
        {(
          [
            ["Baseline", base],
            ["Target", target],
          ] as const
        ).map(([title, side]) => (
          <p key={title}>
            <span class="muted">{title} </span>
            <strong>{formatWeight(side.total, diff.type.unit)}</strong>
            <span class="muted"> {describeSpan(side.span)}</span>
          </p>
        ))}
        {unjudged === undefined && (
          <p class="end">
            <strong>{significantCount.toLocaleString("en-US")}</strong> of {formatCount(functionCount, "function")}{" "}
            changed beyond sampling noise
          </p>
        )}
      </section>
    </>
  );
}
