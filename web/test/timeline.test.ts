import assert from "node:assert/strict";
import type { TimelineReply } from "#replies";
import { test } from "node:test";
import { groupsOf, type Series } from "../src/timeline/groups";
import { layersOf, stack } from "../src/timeline/layers";

/** Each series is drawn as a character for each step: its value, or a space. */
function timelineOf(...series: [labels: Record<string, string>, drawing: string][]): TimelineReply {
  const pointsOf = (drawing: string) =>
    Array.from(drawing).flatMap((value, ms): [number, number][] =>
      value === " " ? [] : [[ms, Number(value)]],
    );
  return {
    ...{
      service: "shop",
      metric: "cpu",
      estimated: false,
      has_uncounted: false,
      patched: false,
      unit: "ns",
      total: 0,
      partial: false,
      aggregation: "sum",
      step_ms: 1,
      from_ms: 0,
      until_ms: 20,
      all_from_ms: 0,
      all_until_ms: 20,
    },
    series: series.map(([labels, drawing]) => ({ labels, points: pointsOf(drawing) })),
  };
}

test("groups past the sixth largest are one layer, and the stack's top is the total", () => {
  const hosts = Array.from("abcdefgh", (host, i): [Record<string, string>, string] => [{ host }, `${i} 1`]);
  const layers = layersOf(timelineOf(...hosts));
  assert.deepEqual(
    layers.map(({ name }) => name),
    ["c", "d", "e", "f", "g", "h", "2 more"],
  );
  assert.deepEqual(
    [stack(layers)[0], stack(layers).at(-1)],
    [
      [0, 2],
      [28, 8],
    ],
  );
});

test("a bar is made whole, and what runs on past the range has none", () => {
  const series = {
    labels: {},
    points: [
      [0, 4],
      [1, 9],
      [2, 5],
    ],
    missing: [[0, 5]],
  } satisfies Series;
  const layers = layersOf({ ...timelineOf(), until_ms: 2, series: [series] });
  assert.deepEqual(stack(layers), [
    [0, 1],
    [9, 9],
  ]);
});

test("the groups' figures add up to the total, whatever the aggregation", () => {
  const timeline = timelineOf([{ host: "a" }, "222"], [{ host: "b" }, " 15"]);
  const cases = [
    ["sum", 12, [6, 6]],
    ["average", 4, [2, 2]],
    ["latest", 7, [2, 5]],
  ] as const;
  for (const [aggregation, total, want] of cases)
    assert.deepEqual(
      groupsOf({ ...timeline, aggregation, total }).map((group) => group.total),
      want,
    );
});
