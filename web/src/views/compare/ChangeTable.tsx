import { useMemo } from "preact/hooks";
import { useActionKeys } from "../../hooks/useActionKeys";
import { usePage } from "../../hooks/usePage";
import { useSorting } from "../../hooks/useSorting";
import {
  type Change,
  type Diff,
  difference,
  type FunctionChange,
  formatDifference,
  formatGrowth,
  formatValue,
} from "../../model/diff";
import { formatCount } from "../../model/format";
import type { FrameTest } from "../../model/search";
import { FRAME_KEYS, type SortKeys } from "../../model/sorting";
import { type Column, DataTable } from "../parts/DataTable";
import { FunctionName } from "../parts/Swatch";

/** The server's own order comes first: significant changes, and then by size. */
const SORT_KEYS: SortKeys<FunctionChange> = {
  significance: () => 0,
  "self-change": ({ self }) => difference(self),
  "total-change": ({ total }) => difference(total),
  ...FRAME_KEYS,
};

export function ChangeTable({ diff, found }: { diff: Diff; found: FrameTest | undefined }) {
  const { state, update } = usePage();
  const rows = useMemo(() => diff.functions.filter(({ frame }) => found?.(frame) ?? true), [diff, found]);
  const { sorted, sortBy } = useSorting(rows, SORT_KEYS);
  useActionKeys(rows.find(({ frame }) => frame.id === state.chosen)?.frame);

  const width = diff.normalize === "share" ? 100 : 120;
  const changeColumns = (title: string, key: "self" | "total"): Column<FunctionChange>[] => [
    { title: `${title} before`, width, isNumber: true, isMinor: true, cell: (row) => formatValue(diff, row[key].base) },
    {
      title: `${title} after`,
      width,
      isNumber: true,
      isMinor: true,
      cell: (row) => formatValue(diff, row[key].target),
    },
    {
      title: `${title} change`,
      width: width + 24,
      isNumber: true,
      ...sortBy(`${key}-change`),
      cell: (row) => <Difference diff={diff} change={row[key]} />,
    },
  ];

  return (
    <DataTable
      label="Changes"
      isMain
      columns={[
        { title: "Function", ...sortBy("name"), cell: ({ frame }) => <FunctionName frame={frame} /> },
        ...changeColumns("Self", "self"),
        ...changeColumns("Total", "total"),
        {
          title: "Growth",
          width: 76,
          isNumber: true,
          isMinor: true,
          cell: ({ total }) => formatGrowth(total.base, total.target),
        },
      ]}
      rows={sorted}
      keyOf={({ frame }) => frame.id}
      selected={state.chosen}
      frameOf={({ frame }) => frame}
      onSelect={({ frame }) => update({ chosen: frame.id }, "tweak")}
    >
      {rows.length === 0 && <p class="table-end">No function matches.</p>}
      {diff.functionCount > diff.functions.length && (
        <p class="table-end">
          {formatCount(diff.functionCount - diff.functions.length, "more function")} changed less.
        </p>
      )}
    </DataTable>
  );
}

/** A change beyond noise has colour, weight and an arrow. */
export function Difference({ diff, change }: { diff: Diff; change: Change }) {
  const grew = difference(change) > 0;
  if (!change.isSignificant) {
    return <span class={diff.unjudged === undefined ? "muted" : ""}>{formatDifference(diff, change)}</span>;
  }
  return (
    <strong class={grew ? "grew" : "shrank"} title="Beyond sampling noise">
      <span role="img" aria-label="significant">
        {grew ? "▲" : "▼"}
      </span>{" "}
      {formatDifference(diff, change)}
    </strong>
  );
}
