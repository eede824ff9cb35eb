import assert from "node:assert/strict";
import { test } from "node:test";
import { dimensionsOf, narrow, nextDimension } from "../src/model/breakdown";
import { complete, slotAt, suggest } from "../src/model/completion";
import { baselineOf, diffTrees, formatDifference, formatGrowth } from "../src/model/diff";
import { withoutMatcher } from "../src/model/selector";
import { parseState, questionOf } from "../src/model/state";
import { describeTransform } from "../src/model/transform";
import { frameNamed } from "./trees";

const stateOf = (search: string) => parseState({ search, hash: "" });

/** "|" is the caret. */
function completed(typed: string, word: string): string | undefined {
  const text = typed.replace("|", "");
  const slot = slotAt(text, typed.indexOf("|"));
  const result = slot && complete(text, slot, word);
  return result && `${result.text.slice(0, result.caret)}|${result.text.slice(result.caret)}`;
}

test("labels and values are completed, with the braces and quotes that they need", () => {
  assert.equal(completed("ho|", "host"), "{host=|}");
  assert.equal(completed('api{a="x,y", h|o!="b"}', "host"), 'api{a="x,y", host|!="b"}');
  assert.equal(completed("{host=|}", 'a"b'), '{host="a\\"b"|}');
  assert.equal(completed('{host=~"w|eb",a="b"}', "web-1"), '{host=~"web-1"|,a="b"}');
  assert.equal(completed('{host="w|,a="b"}', "web-1"), '{host="web-1"|,a="b"}');
  assert.equal(completed('{host="a"|}', "x"), undefined);
  assert.equal(completed('{host="a"}|', "x"), undefined);
});

test("suggestions that start with the prefix come first", () => {
  assert.deepEqual(suggest(["my-web", "db", "Web-1"], "web", 5), ["Web-1", "my-web"]);
});

test("a group narrows by its matcher or its transform, once", () => {
  const question = questionOf(stateOf("?query=api&transform=only_context:user"));
  assert.equal(narrow(question, 'host="only_x:"').query, '{service="api",host="only_x:"}');
  assert.deepEqual(narrow(question, "only_module:a").transform, ["only_context:user", "only_module:a"]);
  assert.deepEqual(narrow(question, "only_context:user").transform, ["only_context:user"]);
  assert.equal(withoutMatcher('api{host="a"}', 'service="api"'), '{host="a"}');
});

test("any label leads down to functions, even one that is named like a dimension", () => {
  const way = [];
  for (let by = dimensionsOf(["module"])[0]; by !== undefined; by = nextDimension(by)) {
    way.push(by);
  }
  assert.deepEqual(way, ["label:module", "pid", "tid", "module", "function"]);
});

test("a breadcrumb names its function", () => {
  assert.equal(describeTransform("focus:00ff", "a::b\n"), "Focus: a::b\\u000a");
  assert.equal(describeTransform("drop:a::b"), "Drop: a::b");
  assert.equal(describeTransform("collapse_recursion"), "Collapse recursion");
  assert.equal(describeTransform("constructor"), "constructor");
});

test("a difference's graph keeps what only one side has", () => {
  const side = (total: number[]) => ({
    parent: [-1, 0, 0],
    frame: [-1, 0, 1],
    samples: total,
    total,
    self: [0, ...total.slice(1)],
  });
  const { tree } = diffTrees([frameNamed("kept"), frameNamed("gone")], side([10, 5, 5]), side([900, 900, 0]));
  assert.deepEqual([tree.total(1), tree.total(2), tree.isCut()], [0.75, 0.25, false]);
});

test("a change has a sign and a unit", () => {
  const format = (normalize: string, base: number, target: number) =>
    formatDifference({ normalize, type: { name: "cpu", unit: "nanoseconds" } }, { base, target, isSignificant: false });
  assert.equal(format("share", 0.1, 0.13), "+3.0 pp");
  assert.equal(format("share", 0.1 + 0.2, 0.3), "±0");
  assert.equal(format("rate", 5e6, 2e6), "−3.00 ms/s");
  assert.equal(format("work", 0, 1500), "+1.50 µs each");
  assert.deepEqual(
    [formatGrowth(0, 1), formatGrowth(1, 0), formatGrowth(4, 3), formatGrowth(1, 25)],
    ["new", "gone", "−25%", "×25"],
  );
});

test("a shifted baseline follows the target, and work counts only when it is asked for", () => {
  const { base_from, base_until, work } = baselineOf(stateOf("?shift=100&work=5"), { from: 1000, until: 1010 });
  assert.deepEqual([base_from, base_until, work], ["900", "910", undefined]);
});
