import assert from "node:assert/strict";
import { test } from "node:test";
import { readAnswer } from "../src/api/errors";
import { decodeProfile } from "../src/api/profiles";

const TREE = {
  type: "cpu",
  unit: "nanoseconds",
  from: 10,
  until: 20,
  total: 7,
  unfiltered_total: 7,
  transforms: [],
  root: 0,
  samples: 2,
  quality: { lost: 1, truncated: 2, unnamed: 3, over_budget: 4 },
  warnings: [],
  frames: [{ id: "00000000000000aa", name: "ma\u0007in", module: "", kind: "from-a-newer-server" }],
  nodes: { parent: [-1, 0], frame: [-1, 0], self: [0, 7], total: [7, 7], samples: [2, 2] },
};

const read = (answer: unknown, status?: number) => readAnswer(JSON.stringify(answer), decodeProfile, status);

test("a tree is decoded, whatever a newer server adds to it", () => {
  const { quality, tree } = read({ ...TREE, added: true });
  assert.deepEqual(quality, { lost: 1, truncated: 2, unnamed: 3, overBudget: 4 });
  assert.deepEqual([tree.frame(1).name, tree.total(1)], ["ma\\u0007in", 7]);
});

test("an answer of the wrong shape is refused by its field's name", () => {
  assert.throws(() => read({ ...TREE, total: "7" }), /answer\.total is not a number/);
  assert.throws(() => read({ ...TREE, frames: [{ id: 1, module: "" }] }), /answer\.frames\[0\]\.id is not a string/);
  assert.throws(() => read({ ...TREE, nodes: { parent: [null] } }), /nodes\.parent is not a list of numbers/);
  assert.throws(() => read(null), /answer is not an object/);
});

test("the server's error is passed on, and only a bad request is final", () => {
  const failure = { message: "expected a quote", parameter: "query", position: 3 };
  assert.throws(() => read({ error: { code: "bad", ...failure } }, 400), { failure, isFinal: true });
  assert.throws(() => read({ error: { code: "busy", ...failure } }), { failure, isFinal: false });
});

test("a proxy's error page becomes its status", () => {
  assert.throws(() => readAnswer("<h1>Bad gateway</h1>", decodeProfile, 502), /the server answered HTTP 502/);
});
