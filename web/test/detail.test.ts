import assert from "node:assert/strict";
import { test } from "node:test";
import { bestFor, lacksDetail, MOST_NODES, moreNodes } from "../src/model/detail";
import { pathOf } from "../src/model/path";
import { heaviestPath, treeRows, withOpen } from "../src/model/rows";
import { FRAME_KEYS, parseOrder, sortRows } from "../src/model/sorting";
import { ROOT } from "../src/model/tree";
import { frameNamed, nodeNamed, treeOf } from "./trees";

const STACKS = { "main;parse;lex": 60, "main;emit;write": 20, "main;emit;pad;fill": 2 };
const full = treeOf(STACKS);
const whole = { tree: treeOf(STACKS, 10), root: ROOT };
const pathTo = (name: string) => pathOf(full, nodeNamed(full, name));

const emitTree = treeOf({ "main;emit;write": 20, "main;emit;pad;fill": 2 });
const emitDetail = { tree: emitTree, root: nodeNamed(emitTree, "emit") };

test("a path has the leading digits of ids, as the server's root takes them", () => {
  assert.deepEqual(pathTo("main"), [frameNamed("main").id.slice(0, 8)]);
});

test("detail is fetched only for a zoom that has something cut", () => {
  const lacks = (name: string) => lacksDetail(whole.tree, pathTo(name));
  assert.deepEqual(["all", "parse", "emit", "fill"].map(lacks), [false, false, true, true]);
  assert.equal(lacksDetail(whole.tree, [...pathTo("parse"), "00000000"]), false);
});

test("an earlier zoom's detail serves the zooms within it, and no others", () => {
  const usesDetail = (name: string) => bestFor(pathTo(name), whole, emitDetail) === emitDetail;
  assert.deepEqual(["emit", "fill", "main", "parse"].map(usesDetail), [true, true, false, false]);
});

test("the node budget grows up to the server's limit", () => {
  assert.deepEqual([0, 100_000, MOST_NODES].map(moreNodes), [32_768, MOST_NODES, undefined]);
});

function outline(...[tree, open, details]: Parameters<typeof treeRows>): string[] {
  const { rows } = treeRows(tree, open, details);
  return rows.map((row) => " ".repeat(row.depth) + (row.isRest ? "…" : row.tree.frame(row.node).name));
}

test("a table starts open along its heaviest path", () => {
  assert.deepEqual(outline(full, [heaviestPath(full)], new Map()), ["main", " parse", "  lex", " emit"]);
});

test("an open row with cut callees asks for them, and then shows them", () => {
  const open = [pathTo("pad")];
  const key = pathTo("emit").join(".");
  assert.deepEqual(treeRows(whole.tree, open, new Map()).cutKeys, [key]);
  assert.deepEqual(outline(whole.tree, open, new Map()), ["main", " parse", " emit", "  write", "  …"]);
  assert.deepEqual(outline(whole.tree, open, new Map([[key, emitDetail]])).slice(3), ["  write", "  pad", "   fill"]);
});

test("closing a row leaves its callers and their other callees open", () => {
  const open = withOpen(withOpen([], pathTo("pad"), true), pathTo("parse"), true);
  assert.deepEqual(withOpen(open, pathTo("emit"), false), [pathTo("parse")]);
  assert.deepEqual(withOpen([pathTo("pad")], pathTo("emit"), false), [pathTo("main")]);
  assert.deepEqual(withOpen(open, pathTo("main"), false), [[]]);
});

test("tables sort numbers downwards and names upwards, and a bad order is the default", () => {
  const rows = ["b", "a", "c"].map((name, cost) => ({ frame: frameNamed(name), cost }));
  const keys = { cost: ({ cost }: (typeof rows)[number]) => cost, ...FRAME_KEYS };
  const order = (text: string) =>
    sortRows(rows, keys, parseOrder(text, keys))
      .map(({ frame }) => frame.name)
      .join("");
  assert.deepEqual(["cost", "-cost", "name", "-name", "constructor"].map(order), ["cab", "bac", "abc", "cba", "cab"]);
});
