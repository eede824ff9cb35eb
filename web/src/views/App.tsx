import { useEffect, useState } from "preact/hooks";
import { routes } from "../api/client";
import { useAnswer } from "../hooks/useAnswer";
import { useKeys } from "../hooks/useKeys";
import { useLinkedState } from "../hooks/useLinkedState";
import { useProfile } from "../hooks/useProfile";
import { useTheme } from "../hooks/useTheme";
import { shownValue } from "../model/load";
import { DEFAULT_RANGE, followsNow, type Range } from "../model/range";
import { serviceOf } from "../model/selector";
import { isFromNewerVersion, questionOf } from "../model/state";
import { printable } from "../model/text";
import { EmptyView } from "./EmptyView";
import { FailureView } from "./FailureView";
import { HelpDialog } from "./HelpDialog";
import { IconButton } from "./Icon";
import { LiveButton } from "./LiveButton";
import { Notice } from "./Notice";
import { ProfileView } from "./ProfileView";
import { QueryControls } from "./QueryControls";
import { TimelineView } from "./TimelineView";

const TIMELINE_INTERVAL_MS = 1000;
const PICKER_INTERVAL_MS = 2000;

export function App() {
  const [state, update] = useLinkedState();
  const [palette, toggleTheme] = useTheme();
  const [isHelpOpen, setHelpOpen] = useState(false);

  // The pushed profile sets the pace: everything else is asked for again when it changes.
  const question = questionOf(state);
  const { query, from, until } = question;
  const [load, connection] = useProfile(question, state.paused !== undefined);
  const profile = shownValue(load);
  const timeline = useAnswer(routes.timeline, question, profile, TIMELINE_INTERVAL_MS);
  const services = useAnswer(routes.services, { from, until }, profile, PICKER_INTERVAL_MS);
  const types = useAnswer(routes.types, { query, from, until }, profile, PICKER_INTERVAL_MS);

  useEffect(() => {
    const service = serviceOf(query);
    document.title = service ? `${printable(service)} · Stackwell` : "Stackwell";
  }, [query]);

  function chooseRange(range: Range) {
    update({ ...range, paused: undefined });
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

  useKeys({ p: toggleLive, t: toggleTheme, "?": () => setHelpOpen(true) });

  const isOffline = connection === "reconnecting";
  return (
    <>
      <header class="toolbar">
        <h1 class="brand">
          <a href="./">
            <img src="icon.svg" alt="" width="20" height="20" />
            Stackwell
          </a>
        </h1>
        <QueryControls
          state={state}
          services={shownValue(services) ?? []}
          types={shownValue(types) ?? []}
          shownType={profile?.type.name ?? ""}
          isQueryInvalid={load.kind === "failed" && load.failure.parameter === "query"}
          update={update}
          onRange={chooseRange}
        />
        <LiveButton state={state} connection={connection} onClick={toggleLive} />
        <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
        <IconButton icon="help" label="Keyboard shortcuts" onClick={() => setHelpOpen(true)} />
      </header>

      <main aria-busy={load.kind === "loading"}>
        {isFromNewerVersion(location) && <Notice>This link is from a newer Stackwell. Parts may be ignored.</Notice>}
        {isOffline && profile && (
          <Notice>The live connection is down, so this may be out of date. Reconnecting…</Notice>
        )}
        {!isOffline && profile && services.kind === "failed" && (
          <Notice>Cannot list the services: {services.failure.message}</Notice>
        )}
        {!isOffline && profile && types.kind === "failed" && (
          <Notice>Cannot list the types: {types.failure.message}</Notice>
        )}
        {profile?.warnings.map((warning) => (
          <Notice key={warning}>{warning}</Notice>
        ))}

        {load.kind === "failed" && <FailureView failure={load.failure} question={question} />}
        {profile && <TimelineView load={timeline} palette={palette} onRange={chooseRange} />}
        {profile && profile.total > 0 && (
          <ProfileView profile={profile} state={state} palette={palette} update={update} />
        )}
        {profile?.total === 0 && (
          <EmptyView
            profile={profile}
            state={state}
            services={shownValue(services)}
            update={update}
            onRange={chooseRange}
          />
        )}
      </main>

      {isHelpOpen && <HelpDialog onClose={() => setHelpOpen(false)} />}
    </>
  );
}
