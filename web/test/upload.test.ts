import assert from "node:assert/strict";
import { test } from "node:test";
import type { Entry } from "../src/upload/batch";
import { reword, suggestService } from "../src/upload/options";
import { comparisonOfPair } from "../src/upload/pair";

test("the suggested service is what the files' names share", () => {
  const cases: [string[], string][] = [
    [["my-shop.pb.gz"], "my-shop"],
    [[".hidden.folded"], "hidden"],
    [["shop-cpu-1.pb.gz", "shop-cpu-12.pb.gz"], "shop-cpu"],
    [["cart.folded", "cars.folded"], ""],
    [["shop-1.ember", "shop-2.ember"], ""],
  ];
  for (const [names, want] of cases) assert.equal(suggestService(names), want, names.join());
});

test("advice names the dialog's fields, and leaves the file's own text alone", () => {
  const cases: [string, string][] = [
    ["for time, give rate= or unit=", "for time, give “Rate” or “Unit”"],
    ["send it with aggregation=sum.", "send it with “Aggregation” set to sum."],
    ["as with shift=-1d (--shift -1d)", "as with “Shift” set to -1d"],
    ['line 1: "a unit=b" does not end in a weight', 'line 1: "a unit=b" does not end in a weight'],
    ["fetch it without debug=", "fetch it without debug="],
  ];
  for (const [message, want] of cases) assert.equal(reword(message), want);
});

test("two files under one service are told apart by their labels, or else by when they start", () => {
  const stored = (labels: string, from: number, duplicate: boolean) =>
    ({
      state: "stored",
      labels,
      receipt: { url: `http://host/?service=s&from=${from}&until=90`, metrics: ["cpu"], duplicate },
    }) as Entry;
  const sides = (secondFrom: number, duplicate: boolean) => {
    const view = comparisonOfPair([stored("file=a", 10, duplicate), stored("file=b", secondFrom, false)]);
    return view && [view.base_match, view.base_from, view.base_until, view.match, view.from, view.until];
  };
  assert.deepEqual(sides(10, false), ["file=a", "10", "90", "file=b", "10", "90"]);
  assert.deepEqual(sides(20, true), ["{}", "10", "20", "file=b", "20", "90"]);
  assert.equal(sides(10, true), undefined);
});

test("two files are compared by a metric that both have", () => {
  const stored = (metrics: string[]) =>
    ({
      state: "stored",
      labels: "file=a",
      receipt: { url: `http://host/?service=s&metric=${metrics[0]}&from=1&until=2`, metrics },
    }) as Entry;
  const metric = (...files: string[][]) => comparisonOfPair(files.map(stored))?.metric;
  assert.equal(metric(["cycles", "wall"], ["wall", "cycles"]), "wall");
  assert.equal(metric(["samples"], ["cpu", "samples"]), "samples");
  assert.equal(metric(["cycles", "samples"], ["cpu", "samples"]), "samples");
  assert.equal(metric(["cycles"], ["samples"]), undefined);
});
