import assert from "node:assert/strict";
import type { TimelineReply } from "#replies";
import { test } from "node:test";
import { latencyBins, sizeBins, type Bin } from "../src/details/bins";
import { axisTop, drawnRange, wholeSteps } from "../src/timeline/points";

const describe = (bins: Bin[]) => bins.map(({ label, count }) => `${label}: ${count}`);

test("latency bins restore the empty buckets between full ones", () => {
  const { bins, indexOf } = latencyBins([
    { from_ns: 960, count: 5 },
    { from_ns: 1152, count: 2 },
  ]);
  assert.deepEqual(describe(bins), ["960 ns – 1.02 µs: 5", "1.02 µs – 1.15 µs: 0", "1.15 µs – 1.28 µs: 2"]);
  assert.deepEqual([960, 1023, 1024, 1279].map(indexOf), [0, 0, 1, 2]);
});

test("latencies from nanoseconds to hours fit a chart, and no call is lost", () => {
  const starts = [0, 7, 8, 9, 2 ** 20, 2 ** 20 + 2 ** 17, 2 ** 44];
  const { bins, indexOf } = latencyBins(starts.map((from_ns) => ({ from_ns, count: 10 })));
  assert.ok(bins.length <= 49);
  assert.equal(
    bins.reduce((sum, bin) => sum + bin.count, 0),
    70,
  );
  for (const ns of starts) assert.ok(bins[indexOf(ns)]!.count > 0);
});

test("size bins run from negative numbers through each doubling", () => {
  const bins = sizeBins([
    { from: null, count: 1 },
    { from: "1", count: 2 },
    { from: "4", count: 3 },
  ]);
  assert.deepEqual(describe(bins), ["negative: 1", "0: 0", "1: 2", "2 – 3: 0", "4 – 7: 3"]);
  assert.deepEqual(describe(sizeBins([{ from: "4611686018427387904", count: 1 }])), [
    "4,611,686,018,427,387,904 – 9,223,372,036,854,775,807: 1",
  ]);
});

const timeline = { step_ms: 10, from_ms: 103, until_ms: 140 } as TimelineReply;

test("a drag selects whole steps", () => {
  assert.deepEqual(wholeSteps(timeline, { from_ms: 108.2, until_ms: 121 }), { from_ms: 100, until_ms: 130 });
  assert.deepEqual(wholeSteps(timeline, { from_ms: 110, until_ms: 120 }), { from_ms: 110, until_ms: 120 });
});

test("a range within one step still draws that step", () => {
  assert.deepEqual(drawnRange({ ...timeline, until_ms: 104 }), [100, 110]);
});

test("the axis ends on a number that is round in its unit", () => {
  const cases: [number, string, number][] = [
    [0, "ns", 1],
    [3.3e8, "ns", 4e8],
    [100e9, "ns", 120e9],
    [85, "count", 100],
    [3000, "bytes", 4096],
  ];
  for (const [max, unit, want] of cases) assert.equal(axisTop(max, unit), want);
});
