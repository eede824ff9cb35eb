import { useMemo } from "preact/hooks";
import { FRAME_KEYS, parseOrder, type SortKeys, sortRows } from "../model/sorting";
import { usePage } from "./usePage";

/** Rows in the order that the link asks for, and what makes a column's heading choose its own. */
export function useSorting<Row>(rows: readonly Row[], keys: SortKeys<Row>) {
  const { state, update } = usePage();
  const order = parseOrder(state.sort, keys);

  function sortBy(key: string) {
    const isAscending = key in FRAME_KEYS !== order.isReversed;
    const direction = isAscending ? ("ascending" as const) : ("descending" as const);
    return {
      sorted: key === order.key ? direction : undefined,
      onSort: () => update({ sort: key === order.key && !order.isReversed ? `-${key}` : key }, "tweak"),
    };
  }
  return { sorted: useMemo(() => sortRows(rows, keys, order), [rows, keys, state.sort]), sortBy };
}
