import { useState } from "preact/hooks";
import { apiUrl } from "../../api/client";
import type { Connection } from "../../api/live";
import { useKeys } from "../../hooks/useKeys";
import { usePage } from "../../hooks/usePage";
import type { Profile } from "../../model/profile";
import { DEFAULT_RANGE, followsNow, type Range } from "../../model/range";
import { serviceOf, withService } from "../../model/selector";
import { NO_PLACE, questionOf } from "../../model/state";
import { printable } from "../../model/text";
import { Icon, IconButton } from "../parts/Icon";
import { HelpDialog } from "./HelpDialog";
import { LiveButton } from "./LiveButton";
import { RangePicker } from "./RangePicker";
import { SelectorField } from "./SelectorField";

interface Props {
  profile: Profile | undefined;
  services: string[];
  types: string[];
  connection: Connection;
  isQueryInvalid: boolean;
  onTheme: () => void;
}

/** Everything that decides which samples are shown. */
export function Toolbar({ profile, services, types, connection, isQueryInvalid, onTheme }: Props) {
  const { state, update } = usePage();
  const [isHelpOpen, setHelpOpen] = useState(false);
  const service = serviceOf(state.query);
  const type = state.type || (profile?.type.name ?? "");

  function chooseService(name: string) {
    // Another service is another program: the old zoom and thread mean nothing in it.
    update({ query: withService(state.query, name), ...NO_PLACE, tid: "", group: "", chosen: "" });
  }

  function chooseRange({ from, until }: Range) {
    update({
      from,
      until,
      exact: /^\d+\.\d+$/.test(from) || /^\d+\.\d+$/.test(until),
      paused: undefined,
      window: undefined,
    });
  }

  function toggleLive() {
    if (state.paused !== undefined) {
      update({ paused: undefined });
    } else if (followsNow(state)) {
      update({ paused: profile?.span });
    } else {
      chooseRange(DEFAULT_RANGE);
    }
  }

  useKeys({ p: toggleLive, t: onTheme, "?": () => setHelpOpen(true) });

  return (
    <div class="toolbar">
      <h1 class="brand">
        <a href="./">
          <img src="icon.svg" alt="" width="20" height="20" />
          <span>Stackwell</span>
        </a>
      </h1>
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
      <SelectorField
        label="Selector"
        placeholder={'Filter by label: {host=~"web-.*"}'}
        query={state.query}
        range={questionOf(state)}
        isInvalid={isQueryInvalid}
        onSubmit={(query) => update({ query })}
      />
      <RangePicker range={state} onRange={chooseRange} />
      <LiveButton state={state} connection={connection} onClick={toggleLive} />
      <div class="tools">
        <a
          class="button quiet"
          href={apiUrl("export", { ...questionOf(state), format: "html" })}
          download="profile.html"
          aria-label="Download a report"
          title="Download a report that works offline"
        >
          <Icon name="download" />
        </a>
        <IconButton icon="theme" label="Switch between light and dark" onClick={onTheme} />
        <IconButton icon="help" label="Keyboard shortcuts" onClick={() => setHelpOpen(true)} />
      </div>
      {isHelpOpen && <HelpDialog onClose={() => setHelpOpen(false)} />}
    </div>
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
