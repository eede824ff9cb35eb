import assert from "node:assert/strict";
import { test } from "node:test";
import { weighModules } from "../src/model/modules";
import { followPath, pathOf } from "../src/model/path";
import { containing, findMatches, stepMatch } from "../src/model/search";
import { NO_NODE, ROOT, Tree } from "../src/model/tree";
import { frameNamed, nodeNamed, randomStacks, SEEDS, treeOf } from "./trees";

function search(tree: Tree, text: string) {
  const found = containing(text);
  return found && findMatches(tree, found);
}

function rawTree(parent: number[], changes = {}): Tree {
  const ones = parent.map(() => 1);
  const frame = parent.map((_, node) => (node === 0 ? -1 : 0));
  return new Tree([frameNamed("f")], { parent, frame, self: ones, total: ones, samples: ones, ...changes });
}

test("columns that are not a tree in preorder are refused", () => {
  assert.throws(() => rawTree([]), /no root/);
  assert.throws(() => rawTree([-1, 1]), /node 1 is not in preorder/);
  assert.throws(() => rawTree([-1, -1]), /node 1 is not in preorder/);
  assert.throws(() => rawTree([-1, 0, 0, 1]), /node 3 is not in preorder/);
  assert.throws(() => rawTree([-1, 0], { frame: [-1, 7] }), /node 1 has no frame/);
  assert.throws(() => rawTree([-1, 0], { self: [1] }), /differ in length/);
});

test("a very deep stack needs no recursion", () => {
  const tree = rawTree(Array.from({ length: 50_000 }, (_, node) => node - 1));
  assert.deepEqual(followPath(tree, pathOf(tree, 49_999)), { node: 49_999, complete: true });
});

test("weight in callees that were not sent is accounted for", () => {
  const tree = rawTree([-1, 0, 1], { total: [10, 10, 4], self: [0, 1, 4] });
  assert.deepEqual([tree.omitted(0), tree.omitted(1), tree.omitted(2), tree.isCut()], [0, 5, 0, true]);
});

test("rounding past 2^53 is not mistaken for a cut", () => {
  const tree = rawTree([-1, 0], { total: [2 ** 60 + 256, 2 ** 60], self: [0, 2 ** 60] });
  assert.equal(tree.isCut(), false);
});

test("a path finds its node again after siblings change places", () => {
  const before = treeOf({ "main;parse;lex": 5, "main;emit;lex": 1 });
  const after = treeOf({ "main;parse;lex": 5, "main;emit;lex": 9 });
  const { node, complete } = followPath(after, pathOf(before, nodeNamed(before, "lex")));
  assert.deepEqual([complete, after.frame(node).name, after.frame(after.parent(node)).name], [true, "lex", "parse"]);
});

test("a path that has gone leads to the nearest caller", () => {
  const before = treeOf({ "main;parse;lex": 5 });
  const after = treeOf({ "main;emit": 1 });
  assert.deepEqual(followPath(after, pathOf(before, 3)), { node: nodeNamed(after, "main"), complete: false });
});

test("a search weighs each stack once, however often it recurses", () => {
  for (const seed of SEEDS) {
    const stacks = randomStacks(seed);
    const matching = Object.entries(stacks).filter(([stack]) => stack.includes("f2"));
    const expected = matching.reduce((sum, [, weight]) => sum + weight, 0);
    assert.equal(search(treeOf(stacks), " F2 ")?.weight, expected, `seed ${seed}`);
  }
});

test("a search takes its text literally, and never matches the root", () => {
  const tree = treeOf({ "main;operator()": 1 });
  assert.equal(search(tree, "r(")?.nodes.size, 1);
  assert.equal(search(tree, ".*")?.nodes.size, 0);
  assert.equal(search(tree, "all")?.nodes.size, 0);
  assert.equal(search(tree, "  "), undefined);
});

test("matches are stepped through heaviest first, and round", () => {
  const tree = treeOf({ "a;x_light": 1, a: 20, "b;x_heavy": 9 });
  const [heavy, light] = [nodeNamed(tree, "x_heavy"), nodeNamed(tree, "x_light")];
  const matches = search(tree, "x_");
  assert.ok(matches);
  assert.equal(stepMatch(matches, NO_NODE, 1), heavy);
  assert.equal(stepMatch(matches, heavy, 1), light);
  assert.equal(stepMatch(matches, light, 1), heavy);
  assert.equal(stepMatch(matches, heavy, -1), light);
  assert.equal(stepMatch(matches, NO_NODE, -1), light);
  assert.equal(stepMatch({ nodes: new Set(), weight: 0 }, NO_NODE, 1), NO_NODE);
});

test("modules are weighed by self, within the zoom", () => {
  const tree = treeOf({ main: 1, "main;load;libz`inflate": 5, "main;load": 2, "main;libz`deflate": 3 });
  const weights = (zoom: number) => weighModules(tree, zoom).map(({ name, weight }) => `${name} ${weight}`);
  assert.deepEqual(weights(ROOT), ["libz 8", "app 3"]);
  assert.deepEqual(weights(nodeNamed(tree, "load")), ["libz 5", "app 2"]);
});

test("an inverted tree's modules are those of its first row", () => {
  const tree = treeOf({ "libz`inflate;load;main": 5, "load;main": 2 });
  const weights = (zoom: number) => weighModules(tree, zoom, true).map(({ name, weight }) => `${name} ${weight}`);
  assert.deepEqual(weights(ROOT), ["libz 5", "app 2"]);
  assert.deepEqual(weights(nodeNamed(tree, "main")), ["libz 5"]);
});
