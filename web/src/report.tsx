import { render } from "preact";
import { useState } from "preact/hooks";
import { decodeProfile } from "./api/answers";
import { Fields } from "./api/json";
import { useTheme } from "./hooks/useTheme";
import { parseState } from "./model/state";
import { ProfileView } from "./views/ProfileView";

const data = new Fields(JSON.parse(document.getElementById("report-data")?.textContent ?? ""));
const profile = decodeProfile(data.object("tree"));

function Report() {
  const [state, setState] = useState(() => parseState(location));
  const [palette] = useTheme();
  return (
    <main>
      <ProfileView
        profile={profile}
        state={state}
        palette={palette}
        update={(change) => setState((before) => ({ ...before, ...change }))}
      />
    </main>
  );
}

render(<Report />, document.getElementById("app") ?? document.body);
