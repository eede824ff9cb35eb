/** Orders for tables. A link spells one as a column's key, with "-" before it for the other way round. */
import { moduleName } from "./modules";
import type { Frame } from "./tree";

export type SortKeys<Row> = Record<string, (row: Row) => number | string>;

export interface Order {
  key: string;
  isReversed: boolean;
}

export const FRAME_KEYS: SortKeys<{ frame: Frame }> = {
  name: ({ frame }) => frame.name,
  module: ({ frame }) => moduleName(frame),
};

/** The first key is the default. */
export function parseOrder<Row>(text: string, keys: SortKeys<Row>): Order {
  const key = text.replace(/^-/, "");
  const names = Object.keys(keys);
  return names.includes(key) ? { key, isReversed: key !== text } : { key: names[0] ?? "", isReversed: false };
}

/** Numbers go largest first, and names from A. */
export function sortRows<Row>(rows: readonly Row[], keys: SortKeys<Row>, { key, isReversed }: Order): Row[] {
  const valueIn = keys[key] ?? (() => 0);
  const compare = (a: number | string, b: number | string) =>
    typeof a === "number" && typeof b === "number" ? b - a : a < b ? -1 : Number(a > b);
  return [...rows].sort((a, b) => compare(valueIn(a), valueIn(b)) * (isReversed ? -1 : 1));
}
