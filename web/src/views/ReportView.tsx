import { useMemo, useState } from "preact/hooks";
import { useKeys } from "../hooks/useKeys";
import { PageContext } from "../hooks/usePage";
import { useTheme } from "../hooks/useTheme";
import { formatCount, formatShare } from "../model/format";
import type { Profile, Top } from "../model/profile";
import { describeSpan } from "../model/range";
import { containing, type FrameTest, findMatches } from "../model/search";
import { parseState, type State } from "../model/state";
import { printable } from "../model/text";
import { describeTransform } from "../model/transform";
import { FlamePane } from "./graph/FlamePane";
import { IconButton } from "./parts/Icon";
import { Warnings } from "./parts/Notice";
import { SearchBox } from "./parts/SearchBox";
import { StatusBar } from "./parts/StatusBar";
import { Tabs } from "./parts/Tabs";
import { FunctionTable } from "./tables/FunctionTable";

export interface Report {
  query: string;
  tree: Profile;
  inverted: Profile;
  top: Top;
}

/** A profile in one file. Nothing here may ask a server for anything. */
export function ReportView({ report }: { report: Report }) {
  const { tree: profile, top } = report;
  const [state, setState] = useState(() => parseState(location));
  const [palette, toggleTheme] = useTheme();
  const update = (change: Partial<State>) => setState((before) => ({ ...before, ...change }));
  useKeys({ t: toggleTheme });

  const found = useMemo(() => containing(state.search), [state.search]);
  const listed = useMemo(
    () => ({ ...top, functions: top.functions.filter(({ frame }) => found?.(frame) ?? true) }),
    [top, found],
  );
  const result = useMemo(() => found && describeMatches(profile, found, listed), [profile, found, listed]);
  const transforms = [...profile.transformNames].map(([transform, name]) => describeTransform(transform, name));
  const year = new Date(profile.span.from * 1000).getFullYear();

  return (
    <PageContext.Provider value={{ state, update, palette }}>
      <header>
        <div class="toolbar">
          <h1 class="brand">Stackwell report</h1>
          <code>{printable(report.query) || "All services"}</code>
          <p class="muted">
            {[printable(profile.type.name), `${describeSpan(profile.span)}, ${year}`, ...transforms]
              .filter(Boolean)
              .join(" · ")}
          </p>
          <div class="tools end">
            <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
          </div>
        </div>
        <div class="tab-bar">
          <Tabs views={["flame", "functions"]} />
          <SearchBox result={result} takesPatterns={false} />
        </div>
      </header>
      <main>
        <Warnings of={profile.warnings} />
        {profile.total === 0 ? (
          <section class="blank">
            <h2>No samples</h2>
            <p class="muted">Nothing matched this selector in this range.</p>
          </section>
        ) : state.view === "functions" ? (
          <FunctionTable top={listed}>
            {top.functionCount > top.functions.length && (
              <p class="table-end">The report holds the costliest of {formatCount(top.functionCount, "function")}.</p>
            )}
          </FunctionTable>
        ) : (
          <FlamePane profile={state.inverted ? report.inverted : profile} found={found} />
        )}
      </main>
      {profile.total > 0 && <StatusBar profile={profile} />}
    </PageContext.Provider>
  );
}

/** The callees that were left out may hold more matches, and the words allow for that. */
function describeMatches({ tree, total }: Profile, found: FrameTest, listed: Top): string {
  const count = Math.max(listed.functions.length, tree.frames.filter(found).length);
  if (count === 0) {
    return tree.isCut() ? "No matches in this report" : "No matches";
  }
  const share = formatShare(findMatches(tree, found).weight, total);
  return `${tree.isCut() ? "At least " : ""}${share} in ${formatCount(count, "function")}`;
}
