import type { ComponentChildren } from "preact";
import { useActionKeys } from "../../hooks/useActionKeys";
import { usePage } from "../../hooks/usePage";
import { useSorting } from "../../hooks/useSorting";
import { formatWeight } from "../../model/format";
import { moduleName } from "../../model/modules";
import type { FunctionCost, Top } from "../../model/profile";
import { FRAME_KEYS, type SortKeys } from "../../model/sorting";
import { type Column, DataTable, Share } from "../parts/DataTable";
import { FunctionName } from "../parts/Swatch";

const SORT_KEYS: SortKeys<FunctionCost> = { self: ({ self }) => self, total: ({ total }) => total, ...FRAME_KEYS };

export function FunctionTable({ top, children }: { top: Top; children?: ComponentChildren }) {
  const { state, update } = usePage();
  const { sorted, sortBy } = useSorting(top.functions, SORT_KEYS);
  useActionKeys(sorted.find(({ frame }) => frame.id === state.chosen)?.frame);

  const costColumns = (title: string, key: "self" | "total"): Column<FunctionCost>[] => [
    { title, width: 84, isNumber: true, ...sortBy(key), cell: (row) => <Share part={row[key]} whole={top.total} /> },
    {
      title: `${title} ${top.type.unit === "nanoseconds" ? "time" : "cost"}`,
      width: 90,
      isNumber: true,
      isMinor: true,
      cell: (row) => formatWeight(row[key], top.type.unit),
    },
  ];

  return (
    <DataTable
      label="Functions"
      isMain
      columns={[
        ...costColumns("Self", "self"),
        ...costColumns("Total", "total"),
        { title: "Function", ...sortBy("name"), cell: ({ frame }) => <FunctionName frame={frame} /> },
        {
          title: "Module",
          width: 150,
          isMinor: true,
          ...sortBy("module"),
          cell: ({ frame }) => <span class="muted">{moduleName(frame)}</span>,
        },
      ]}
      rows={sorted}
      keyOf={({ frame }) => frame.id}
      selected={state.chosen}
      frameOf={({ frame }) => frame}
      onSelect={({ frame }) => update({ chosen: frame.id }, "tweak")}
    >
      {sorted.length === 0 && <p class="table-end">No function matches.</p>}
      {children}
    </DataTable>
  );
}
