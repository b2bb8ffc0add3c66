import assert from "node:assert/strict";
import { test } from "node:test";
import { fitLabel } from "../src/flame/label";
import { formatPerCall, formatShare, formatValue, plural, shellWord } from "../src/format";

test("values are shown in human units", () => {
  const cases: [number, string, string][] = [
    [0, "ns", "0"],
    [0.25, "ns", "0.25 ns"],
    [999, "ns", "999 ns"],
    [1234, "ns", "1.23 µs"],
    [999_960_000, "ns", "1 s"],
    [59.99e9, "ns", "1 min"],
    [90e9, "ns", "1.5 min"],
    [-1.5e6, "ns", "-1.5 ms"],
    [2 ** 64, "ns", "214,000 d"],
    [99_999, "count", "99,999"],
    [0.5, "count", "0.5"],
    [0.000012345, "count", "0.0000123"],
    [1234.25, "count", "1,234.25"],
    [999_999, "count", "1 M"],
    [1_234_567_890, "count", "1.23 G"],
    [1024, "bytes", "1 KiB"],
    [3.5 * 2 ** 30, "bytes", "3.5 GiB"],
    [12, "cycles", "12 cycles"],
  ];
  for (const [value, unit, want] of cases) assert.equal(formatValue(value, unit), want);
});

test("a share never rounds to nothing or to everything", () => {
  const cases: [number, number, string][] = [
    [0, 0, "0%"],
    [0, 10, "0%"],
    [1, 1e6, "<0.1%"],
    [1, 3, "33.3%"],
    [999_999, 1e6, ">99.9%"],
    [7, 7, "100%"],
    [-1, 4, "-25.0%"],
    [5, 0, "–"],
  ];
  for (const [part, total, want] of cases) assert.equal(formatShare(part, total), want);
});

test("time per call needs a time and some calls", () => {
  assert.equal(formatPerCall(3e6, 2000, "ns"), "1.5 µs");
  assert.equal(formatPerCall(3e6, null, "ns"), null);
  assert.equal(formatPerCall(3e6, 0, "ns"), null);
  assert.equal(formatPerCall(3e6, 2000, "count"), null);
});

test("nouns agree with their counts", () => {
  assert.deepEqual(
    [plural(1, "call"), plural(0, "call"), plural(1200, "call")],
    ["1 call", "0 calls", "1,200 calls"],
  );
});

test("a label keeps the part of a name that says most", () => {
  const cases: [string, number, string][] = [
    ["parse", 5, "parse"],
    ["parse_number", 6, "parse…"],
    ["parse_number", 2, ""],
    ["parse_number", -1, ""],
    ["app::Cart::total", 14, "…::Cart::total"],
    ["app::Cart::total", 13, "…::total"],
    ["app::Cart::total", 5, "total"],
    ["app::Cart::total", 4, "tot…"],
    ["io/netty/Channel.read", 15, "…/Channel.read"],
    ["Money::operator/", 9, "operator/"],
  ];
  for (const [name, room, want] of cases) assert.equal(fitLabel(name, room), want);
});

test("a path stays one word of a command", () => {
  assert.equal(shellWord("/usr/lib/libstdc++.so.6"), "/usr/lib/libstdc++.so.6");
  assert.equal(shellWord("/tmp/it's; $(here)"), "'/tmp/it'\\''s; $(here)'");
});
