import { usePage } from "../../hooks/usePage";
import type { Failure, Load } from "../../model/load";
import { printable, splitAround } from "../../model/text";
import { Notice } from "./Notice";

export function FailureView({ failure }: { failure: Failure }) {
  const { state } = usePage();
  const selector = { query: state.query, base_query: state.baseQuery }[failure.parameter ?? ""];
  const isInSelector = selector !== undefined;

  return (
    <section class="blank" role="alert">
      <h2>{isInSelector ? "The selector is not valid" : "Cannot show this"}</h2>
      <p class="problem">{failure.message}</p>
      {isInSelector && failure.position !== undefined && <Marked text={selector} position={failure.position} />}
      {isInSelector && (
        <p class="muted">
          A selector looks like <code>{'{service="api",host=~"web-.*"}'}</code>.
        </p>
      )}
      <a class="button" href="./">
        Start over
      </a>
    </section>
  );
}

/** Says that a view's answer failed: in its place, or above it if there is an earlier one to show. */
export function LoadFailure({ load }: { load: Load<unknown> }) {
  if (load.kind !== "failed") {
    return null;
  }
  if (load.previous === undefined) {
    return <FailureView failure={load.failure} />;
  }
  return <Notice>This may be out of date: {load.failure.message}</Notice>;
}

export function Marked({ text, position }: { text: string; position: number }) {
  const [before, culprit, after] = splitAround(text, position);
  return (
    <code class="marked">
      {printable(before)}
      <mark>{printable(culprit)}</mark>
      {printable(after)}
    </code>
  );
}
