import assert from "node:assert/strict";
import { test } from "node:test";
import { CELLS_PER_SECOND, cellAt, foldTimeline, heatmapSpan, spanOfCells } from "../src/model/heatmap";
import { rangeOf } from "../src/model/range";
import { callsOf, layOutCalls, moveWindow, ticksIn } from "../src/model/sequence";
import { frameNamed } from "./trees";

test("a heatmap asks for no more than the server sends, and starts at its first sample", () => {
  const { from, until } = heatmapSpan({ from: 0, until: 86_400.5 });
  assert.ok(until === 86_401 && (until - from) * CELLS_PER_SECOND <= 50_000);

  const values = new Array(100 * CELLS_PER_SECOND).fill(0).fill(7, 40 * CELLS_PER_SECOND + 3);
  const heatmap = foldTimeline({ span: { from: 1000, until: 1100 }, values });
  assert.deepEqual([heatmap.from, heatmap.columns, heatmap.cells.indexOf(7), heatmap.ceiling], [1040, 60, 3, 7]);
});

test("a drag in the heatmap is one run of time, whichever way it goes", () => {
  const heatmap = { from: 1_800_000_000, columns: 10, cells: [], ceiling: 1 };
  const span = spanOfCells(heatmap, cellAt(heatmap, 0.35, 0.11), cellAt(heatmap, 0.15, 0.95));
  assert.deepEqual(rangeOf(span), { from: "1800000001.94", until: "1800000003.12" });
  assert.equal(cellAt(heatmap, 9, 9), 10 * CELLS_PER_SECOND - 1);
});

// Node 2 is main;a and node 3 is main;b. Each sample weighs a second.
const SAMPLES = {
  frames: ["main", "a", "b"].map((name) => frameNamed(name)),
  parent: [-1, 0, 1, 1],
  frame: [-1, 0, 1, 2],
  time: [11, 12, 13, 14, 20],
  node: [2, 2, 3, 1, 1],
  weight: [1e9, 1e9, 1e9, 1e9, 1e9],
};

test("a call lasts while it stays on the stack, and ends at a pause", () => {
  for (const isTime of [true, false]) {
    assert.deepEqual(
      callsOf(SAMPLES, isTime).map(({ frame, from, until, samples }) => `${frame.name} ${from}-${until} ${samples}`),
      ["main 10-14 4", "a 10-12 2", "b 12-13 1", "main 19-20 1"],
    );
  }
});

test("a thread that often waits keeps its callers across the waits", () => {
  const calls = callsOf({ ...SAMPLES, time: [10, 20, 30, 40, 50] }, true);
  assert.deepEqual(
    calls.map(({ frame, from, until }) => `${frame.name} ${from}-${until}`),
    ["main 9-50", "a 9-20", "b 29-30"],
  );
});

test("stacks that loop are refused", () => {
  assert.throws(() => callsOf({ ...SAMPLES, parent: [-1, 2, 1, 1] }, true), /before its parent/);
});

test("calls are cut to the window, and those that share a pixel are drawn once", () => {
  const calls = callsOf(SAMPLES, true);
  const drawn = (from: number, until: number) =>
    layOutCalls({ calls, depth: 2 }, { from, until }, 100).boxes.map(({ node, x, width }) => `${node} ${x}+${width}`);
  assert.deepEqual(drawn(11, 13), ["0 0+100", "1 0+50", "2 50+50"]);
  assert.deepEqual(drawn(10, 10_010), ["0 0+1", "1 0+1"]);
});

test("a window zooms about its anchor and stays within the samples", () => {
  const extent = { from: 0, until: 100 };
  assert.deepEqual(moveWindow(extent, extent, { scale: 0.5, anchor: 0.2 }), { from: 10, until: 60 });
  assert.deepEqual(moveWindow({ from: 80, until: 90 }, extent, { shift: 5 }), { from: 90, until: 100 });
  assert.deepEqual(moveWindow({ from: 80, until: 90 }, extent, { scale: 99 }), extent);
});

test("ticks are round times", () => {
  assert.deepEqual(ticksIn({ from: 50, until: 250 }, 4), [60, 120, 180, 240]);
  assert.deepEqual(ticksIn({ from: 0.9, until: 2.1 }, 3), [1, 1.5, 2]);
});
