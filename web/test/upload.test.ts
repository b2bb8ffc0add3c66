import assert from "node:assert/strict";
import { test } from "node:test";
import { reword, suggestService } from "../src/upload/options";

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
