import assert from "node:assert/strict";
import { test } from "node:test";
import { boxAt, boxesInView, layOut, ROW_HEIGHT, widestBoxes } from "../src/model/layout";
import { type Direction, neighbour, zoomOut, zoomToReveal } from "../src/model/navigate";
import { NO_NODE, ROOT, type Tree } from "../src/model/tree";
import { nodeNamed, randomStacks, SEEDS, treeOf } from "./trees";

const tree = treeOf({ "main;parse;lex": 4000, "main;parse": 2000, "main;emit;write": 3999, "main;emit;tiny": 1 });
const at = (name: string) => nodeNamed(tree, name);

function drawn(zoom: number): string[] {
  return layOut(tree, zoom, 100).boxes.map(
    ({ node, x, width }) => `${tree.frame(node).name} ${Math.round(x)}+${Math.round(width)}`,
  );
}

test("boxes are in proportion, and those under a pixel are skipped", () => {
  assert.deepEqual(drawn(ROOT), ["all 0+100", "main 0+100", "parse 0+60", "lex 0+40", "emit 60+40", "write 60+40"]);
});

test("a zoom spreads a node and its callers over the whole width", () => {
  assert.deepEqual(drawn(at("emit")), ["all 0+100", "main 0+100", "emit 0+100", "write 0+100"]);
});

test("every box lies within its caller's, and is what a pointer on it finds", () => {
  for (const seed of SEEDS) {
    const random = treeOf(randomStacks(seed));
    const { boxes } = layOut(random, seed % 2, 1000);
    for (const box of boxes.slice(1).filter(({ isRest }) => !isRest)) {
      const above = boxAt(boxes, box.x + box.width / 2, box.y - 1);
      assert.equal(above?.node, random.parent(box.node), `seed ${seed}`);
      assert.ok(box.x + box.width <= above.x + above.width + 1e-6, `seed ${seed}`);
      assert.equal(boxAt(boxes, box.x + box.width / 2, box.y), box, `seed ${seed}`);
    }
  }
});

test("callees that were not sent, or are too narrow, leave one marked box", () => {
  const rests = (cut: Tree) => layOut(cut, ROOT, 100).boxes.filter(({ isRest }) => isRest);
  const unsent = treeOf({ "main;big": 50, "main;a": 10, "main;b": 10, main: 30 }, 11);
  assert.deepEqual(rests(unsent), [{ node: 1, x: 50, y: 2 * ROW_HEIGHT, width: 20, isRest: true }]);
  const slivers = treeOf({ "main;big": 197, "main;a": 1, "main;b": 1, "main;c": 1 });
  assert.deepEqual(rests(slivers), [{ node: 1, x: 98.5, y: 2 * ROW_HEIGHT, width: 1.5, isRest: true }]);
});

test("only the rows in the window are in view", () => {
  const inView = boxesInView(layOut(tree, ROOT, 100), ROW_HEIGHT * 1.5, ROW_HEIGHT);
  assert.deepEqual(
    inView.map(({ node }) => node),
    ["main", "parse", "emit"].map(at),
  );
});

test("the widest boxes are kept, and the selected one", () => {
  const kept = widestBoxes(layOut(tree, ROOT, 100).boxes, 3, at("write"));
  assert.deepEqual(
    kept.map(({ node }) => node),
    ["all", "main", "parse", "write"].map(at),
  );
});

test("arrows walk the tree and stop at its edges", () => {
  const walk = (zoom: string, from: string, direction: Direction) =>
    tree.frame(neighbour(tree, at(zoom), at(from), direction)).name;
  assert.equal(neighbour(tree, at("emit"), NO_NODE, "down"), at("emit"));
  assert.equal(walk("all", "main", "down"), "parse");
  assert.equal(walk("all", "lex", "down"), "lex");
  assert.equal(walk("all", "lex", "right"), "write");
  assert.equal(walk("all", "write", "left"), "lex");
  assert.equal(walk("all", "all", "up"), "all");
  assert.equal(walk("emit", "write", "left"), "write");
  assert.equal(walk("emit", "main", "down"), "emit");
});

test("the zoom changes only when a node could not be seen", () => {
  assert.equal(zoomToReveal(tree, at("parse"), at("lex")), at("parse"));
  assert.equal(zoomToReveal(tree, at("parse"), at("main")), at("parse"));
  assert.equal(zoomToReveal(tree, at("parse"), at("write")), ROOT);
  assert.equal(zoomToReveal(tree, ROOT, at("tiny")), at("tiny"));
});

test("zooming out skips callers of the same width", () => {
  assert.equal(zoomOut(tree, at("lex")), at("parse"));
  assert.equal(zoomOut(tree, at("main")), ROOT);
  const chain = treeOf({ "a;b;c": 1, a: 1 });
  assert.equal(zoomOut(chain, nodeNamed(chain, "c")), nodeNamed(chain, "a"));
});
