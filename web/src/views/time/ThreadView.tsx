import { useRef } from "preact/hooks";
import { routes } from "../../api/client";
import { useAnswer } from "../../hooks/useAnswer";
import { useFound } from "../../hooks/useFound";
import { usePage } from "../../hooks/usePage";
import { groupTitle, narrow } from "../../model/breakdown";
import { formatShare } from "../../model/format";
import { shownValue } from "../../model/load";
import { describeClock, rangeOf } from "../../model/range";
import { quote } from "../../model/selector";
import { Select } from "../parts/Choice";
import { LoadFailure } from "../parts/FailureView";
import { Notice, Warnings } from "../parts/Notice";
import type { ViewProps } from "../shell/view";
import { CallChart } from "./CallChart";

const MOST_THREADS = 500;
const MOST_SAMPLES = 100_000;

export function ThreadView({ profile, question, search }: ViewProps) {
  const { state, update } = usePage();
  const threadsLoad = useAnswer(routes.breakdown, { ...question, by: "tid", limit: MOST_THREADS }, profile);
  const threads = shownValue(threadsLoad);
  const known = threads?.groups.filter(({ name }) => name !== "") ?? [];
  const tid = useFirstChoice(
    state.tid,
    known.map(({ name }) => name),
  );

  const asked = tid === undefined ? undefined : { ...question, ...narrow(question, `tid=${quote(tid)}`) };
  const load = useAnswer(routes.samples, asked && { ...asked, limit: MOST_SAMPLES }, profile, { scope: tid });
  const found = useFound(asked && { ...asked, ...search }, profile);
  const sequence = shownValue(load);

  const options = known.map((group): [string, string] => [
    group.name,
    `${groupTitle(group, "tid")} · ${formatShare(group.total, threads?.total ?? 0)}`,
  ]);
  if (tid !== undefined && !known.some(({ name }) => name === tid)) {
    options.unshift([tid, tid]);
  }

  return (
    <>
      <Warnings of={threads?.warnings} except={profile.warnings} />
      <LoadFailure load={threadsLoad.kind === "failed" ? threadsLoad : load} />
      {sequence?.isCut && (
        <Notice>
          There are too many samples to show them all. These end at {describeClock(sequence.extent.until)}.{" "}
          <button
            type="button"
            class="link"
            onClick={() => {
              const rest = rangeOf({ from: sequence.extent.until, until: sequence.span.until });
              update({ ...rest, exact: true, paused: undefined, window: undefined, tid });
            }}
          >
            Show what follows
          </button>
        </Notice>
      )}
      {threads && tid === undefined && (
        <section class="blank">
          <h2>No threads in this range</h2>
          <p class="muted">
            Threads are known from single samples, which the server keeps for its <code>--detail-retention</code>.
          </p>
        </section>
      )}
      {tid !== undefined && (
        <CallChart sequence={sequence} found={found} tid={tid}>
          <Select label="Thread" value={tid} options={options} onChange={(tid) => update({ tid, window: undefined })} />
        </CallChart>
      )}
    </>
  );
}

/** Until one is chosen, the thread that was busiest at first stays, even when another overtakes it. */
function useFirstChoice(chosen: string, tids: readonly string[]): string | undefined {
  const first = useRef<string | undefined>(undefined);
  if (first.current === undefined || !tids.includes(first.current)) {
    first.current = tids[0];
  }
  return chosen || first.current;
}
