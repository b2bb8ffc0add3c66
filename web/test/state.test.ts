import assert from "node:assert/strict";
import type { Service } from "#replies";
import { test } from "node:test";
import { boundToText, describeRange, isLive, moveSpan, resolveBound, textToBound } from "../src/state/range";
import {
  baseOf,
  openingView,
  parseView,
  serviceView,
  swapSides,
  viewUrl,
  type View,
} from "../src/state/view";

process.env.TZ = "Europe/Berlin";

const NOW = Date.parse("2026-03-01T12:00:00Z");
const MINUTE = 60_000;

function service(name: string, fromMinutesAgo: number, untilMinutesAgo: number): Service {
  return {
    name,
    default_metric: "cpu",
    metrics: ["cpu", "wall"].map((metric) => ({ name: metric, unit: "ns", aggregation: "sum" })),
    from_ms: NOW - fromMinutesAgo * MINUTE,
    until_ms: NOW - untilMinutesAgo * MINUTE,
    interval_ms: 10_000,
    live_until_ms: NOW - untilMinutesAgo * MINUTE + 50_000,
    uploads: 1,
  } as Service;
}

test("a view comes back from its URL unchanged", () => {
  const view: View = {
    service: "my app/β",
    metric: "wall",
    from: "2026-03-01T12:00:00+01:00",
    until: "now",
    match: 'host=~"web-.+",env!="a&b#c"',
    function: "operator+(A const&, B%)",
    base_service: "old",
    basis: "run",
    base_match: "v=1",
    base_from: "now-2h",
    base_until: "now-1h",
    per: "handle",
    by: "host",
    split: true,
    invert: true,
    fold: true,
    overview: true,
    zoom: "1x2y",
    search: " <T> ",
    sort: "calls",
    rows: 400,
    paused: true,
    expanded: true,
  };
  assert.deepEqual(parseView(viewUrl(view)), view);
});

test("defaults stay out of the URL, and nonsense becomes a default", () => {
  assert.equal(viewUrl(parseView("?service=a&sort=size&rows=-3&paused=no&x=1")), "?service=a");
  assert.equal(parseView("?rows=99999999").rows, 2000);
});

test("a service opens with its data in view", () => {
  assert.deepEqual(openingView(service("new", 2, 0), NOW), { service: "new" });
  assert.deepEqual(openingView(service("old", 9000, 8000), NOW), { service: "old" });
  assert.deepEqual(openingView({ ...service("hourly", 9000, 0), interval_ms: 60 * MINUTE }, NOW), {
    service: "hourly",
  });
  assert.deepEqual(openingView(service("running", 9000, 0), NOW), {
    service: "running",
    from: "now-1h",
    until: "now",
  });
});

test("swapping the sides makes each the other, even one that selects everything", () => {
  const selection = ({ match, from, until }: View) => [
    match.replace("{}", ""),
    from.replace(/^0$/, ""),
    until,
  ];
  for (const query of [
    "?match=v=2&base_match=v=1&from=5",
    "?base_match=v=1",
    "?match=v=1&base_from=1&base_until=2",
  ]) {
    const view = parseView(query);
    const swapped = { ...view, ...swapSides(view) };
    assert.deepEqual(
      [selection(swapped), selection(baseOf(swapped))],
      [selection(baseOf(view)), selection(view)],
    );
  }
});

test("another service keeps the metric only if it has it", () => {
  const metricAfter = (query: string) => serviceView(parseView(query), service("b", 1, 0), NOW).metric;
  assert.deepEqual([metricAfter("?metric=wall"), metricAfter("?metric=samples")], ["wall", ""]);
});

test("another service keeps the range only if it has data there", () => {
  const minutesAgo = (minutes: number) => String((NOW - minutes * MINUTE) / 1000);
  const [running, ended] = [service("b", 9000, 0), service("b", 900, 800)];
  const cases: [name: string, from: string, until: string, Service, want: string[] | "kept"][] = [
    ["an incident's ten minutes", minutesAgo(30), minutesAgo(20), running, "kept"],
    ["all data", "", "", running, "kept"],
    ["the last day", "now-24h", "now", ended, "kept"],
    ["a file's millisecond", minutesAgo(5), `${minutesAgo(5)}.001`, running, ["now-1h", "now"]],
    ["after its end", "now-1h", "now", ended, ["", ""]],
    ["before its start", "", minutesAgo(1000), ended, ["", ""]],
  ];
  for (const [name, from, until, next, want] of cases) {
    const view = { ...parseView(""), from, until };
    const moved = { ...view, ...serviceView(view, next, NOW) };
    assert.deepEqual([moved.from, moved.until], want === "kept" ? [from, until] : want, name);
  }
});

test("bounds are read as the server reads them", () => {
  const cases: [string, number][] = [
    ["now", NOW],
    ["now-1h30m", NOW - 90 * MINUTE],
    ["now-90", NOW - 90_000],
    ["now+500ms", NOW + 500],
    ["1772366400.25", NOW + 250],
    ["2026-03-01T13:00:00+01:00", NOW],
    ["now-1x", NaN],
    ["", NaN],
  ];
  for (const [bound, want] of cases) assert.equal(resolveBound(bound, NOW), want, bound);
});

test("ranges are described, and live while they can change", () => {
  const cases: [from: string, until: string, string, live: boolean][] = [
    ["", "", "All data", true],
    ["now-5m", "now", "Last 5 minutes", true],
    ["now-2h", "now-1h", "now-2h – now-1h", true],
    ["1772366400", "", "2026-03-01 13:00:00 – now", true],
    ["1772366400", "2026-03-01T12:00:01.500Z", "2026-03-01 13:00:00 – 13:00:01.500", false],
    ["", "2026-07-01T00:00:00Z", "start – 2026-07-01 02:00:00", false],
  ];
  for (const [from, until, label, live] of cases)
    assert.deepEqual([describeRange({ from, until }), isLive({ from, until })], [label, live]);
});

test("typed local times become instants, and the rest is left to the server", () => {
  const cases: [string, string][] = [
    ["2026-03-01 13:00", "2026-03-01T12:00:00Z"],
    [" 2026-07-01T13:00:05.250 ", "2026-07-01T11:00:05.250Z"],
    ["2026-03-01", "2026-02-28T23:00:00Z"],
    ["2026-02-30 10:00", "2026-02-30 10:00"],
    ["2026-03-01 25:00", "2026-03-01 25:00"],
    ["2026-03-01T13:00:00Z", "2026-03-01T13:00:00Z"],
    ["now-90m", "now-90m"],
  ];
  for (const [typed, want] of cases) assert.equal(textToBound(typed), want);
  assert.equal(textToBound(boundToText("2026-07-01T11:00:05.250Z")), "2026-07-01T11:00:05.250Z");
});

test("a span moves and scales about its middle, and never vanishes", () => {
  const move = (from: number, until: number, scale: number, shift: number) =>
    Object.values(moveSpan({ from_ms: from * 1000, until_ms: until * 1000 }, scale, shift)).map(
      (ms) => ms / 1000,
    );
  assert.deepEqual(move(100, 140, 1, -0.5), [80, 120]);
  assert.deepEqual(move(100, 140, 2, 0), [80, 160]);
  assert.deepEqual(move(100, 140, 0.5, 0), [110, 130]);
  assert.deepEqual(move(100, 101, 0.5, 0), [100, 101]);
  assert.deepEqual(move(100, 101, 1, -0.5), [99, 100]);
  assert.deepEqual(move(100, 101, 1, 0.5), [101, 102]);
});
