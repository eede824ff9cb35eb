import type { Failure } from "../model/load";
import type { Question } from "../model/profile";
import { printable, splitAtByte } from "../model/text";

export function FailureView({ failure, question }: { failure: Failure; question: Question }) {
  const isInSelector = failure.parameter === "query";

  return (
    <section class="blank" role="alert">
      <h2>{isInSelector ? "The selector is not valid" : "Cannot show this profile"}</h2>
      <p class="problem">{failure.message}</p>
      {isInSelector && failure.position !== undefined && <Marked text={question.query} position={failure.position} />}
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

function Marked({ text, position }: { text: string; position: number }) {
  const [before, rest] = splitAtByte(text, position);
  const [culprit = " ", ...after] = rest;
  return (
    <pre>
      {printable(before)}
      <mark>{printable(culprit)}</mark>
      {printable(after.join(""))}
    </pre>
  );
}
