import { useLayoutEffect, useState } from "preact/hooks";
import type { Update } from "../hooks/useLinkedState";
import type { Range } from "../model/range";
import { serviceOf, withService } from "../model/selector";
import type { State } from "../model/state";
import { printable } from "../model/text";
import { RangePicker } from "./RangePicker";

interface Props {
  state: State;
  services: string[];
  types: string[];
  /** The type that the server chose, when the state names none. */
  shownType: string;
  isQueryInvalid: boolean;
  update: Update;
  onRange: (range: Range) => void;
}

/** Everything that decides which samples are shown. */
export function QueryControls({ state, services, types, shownType, isQueryInvalid, update, onRange }: Props) {
  const service = serviceOf(state.query);
  const type = state.type || shownType;

  function chooseService(name: string) {
    // Another service is another program: the old zoom means nothing in it.
    update({ query: withService(state.query, name), zoom: [], selection: undefined });
  }

  return (
    <>
      <select
        aria-label="Service"
        value={service ?? " "}
        onChange={(event) => chooseService(event.currentTarget.value)}
      >
        {service === undefined && (
          <option value=" " disabled>
            By selector
          </option>
        )}
        <option value="">All services</option>
        <Options names={services} current={service} />
      </select>
      <select aria-label="Type" value={type} onChange={(event) => update({ type: event.currentTarget.value })}>
        {type === "" && <option value="">Type</option>}
        <Options names={types} current={type} />
      </select>
      <SelectorField query={state.query} isInvalid={isQueryInvalid} onSubmit={(query) => update({ query })} />
      <RangePicker range={state} onRange={onRange} />
    </>
  );
}

/** The present choice is listed even when the range has no data for it. */
function Options({ names, current }: { names: string[]; current: string | undefined }) {
  const all = current && !names.includes(current) ? [current, ...names] : names;
  return (
    <>
      {all.map((name) => (
        <option key={name} value={name}>
          {printable(name)}
        </option>
      ))}
    </>
  );
}

function SelectorField(props: { query: string; isInvalid: boolean; onSubmit: (query: string) => void }) {
  const [draft, setDraft] = useState(props.query);
  useLayoutEffect(() => setDraft(props.query), [props.query]);

  function submit(event: Event) {
    event.preventDefault();
    props.onSubmit(draft.trim());
  }

  return (
    <form class="selector" onSubmit={submit}>
      <input
        aria-label="Selector"
        aria-invalid={props.isInvalid}
        placeholder={'Filter by label: {host=~"web-.*"}'}
        autocomplete="off"
        spellcheck={false}
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
      />
    </form>
  );
}
