import assert from "node:assert/strict";
import type { Deploy, Service } from "#replies";
import { test } from "node:test";
import { compareDeploy, describeDeploy } from "../src/compare/deploys";
import { compareWithEarlier, type FindUploads } from "../src/compare/earlier";
import { stopComparing } from "../src/compare/stop";
import { withFixedTimes } from "../src/state/fixedTimes";
import { parseView, swapSides, viewUrl, type View } from "../src/state/view";
import { placeMarkers } from "../src/timeline/markers";

type Minutes = readonly [from: number, until: number];

const span = ([from, until]: Minutes) => ({ from_ms: from * 60_000, until_ms: until * 60_000 });
const rangesOf = ({ base_from, base_until, from, until }: Partial<View>) =>
  [base_from, base_until, from, until].map((bound) => Date.parse(bound!) / 60_000);

function deployOf(base: Minutes, current: Minutes, value = "2"): Deploy {
  return {
    time_ms: span(current).from_ms,
    kind: "deploy",
    label: "version",
    base: { value: "1", ...span(base) },
    current: { value, ...span(current) },
  };
}

for (const [name, base, current, want] of [
  ["a canary from before the range", [0, 600], [100, 600], [540, 600, 540, 600]],
  ["a deploy from before the range", [0, 100], [100, 600], [40, 100, 540, 600]],
  ["a deploy late in the range", [0, 590], [590, 600], [540, 590, 590, 600]],
  ["a deploy early in the range", [0, 541], [541, 600], [481, 541, 541, 600]],
  ["a deploy just after the range", [0, 600], [600, 620], [540, 600, 600, 620]],
  ["a canary that was withdrawn", [0, 600], [100, 130], [100, 130, 100, 130]],
] as const)
  test(`both sides of ${name} have data`, () => {
    assert.deepEqual(rangesOf(compareDeploy("", deployOf(base, current), span([540, 600]))), want);
  });

test("a deploy keeps the other filters, and a long hash is cut unless that makes two alike", () => {
  const deploy = deployOf([0, 1], [1, 2], "9c1d2e3f4a5b6c7d8e9f");
  const { match, base_match } = compareDeploy('{build="b", env="prod"}', deploy, span([0, 2]));
  assert.deepEqual(
    [match, base_match],
    ['env="prod",version="9c1d2e3f4a5b6c7d8e9f"', 'env="prod",version="1"'],
  );
  assert.equal(describeDeploy(deploy), "Compare 9c1d2e3 with 1");
  deploy.base.value = "9c1d2e3000000";
  assert.equal(describeDeploy(deploy), "Compare 9c1d2e3f4a5b6c7d8e9f with 9c1d2e3000000");
});

function surveyOf(uploads: readonly Minutes[]): FindUploads {
  return ({ from_ms, until_ms }) => {
    const found = uploads
      .map(span)
      .filter((upload) => upload.from_ms >= from_ms && upload.from_ms < until_ms);
    const end = Math.max(...found.map((upload) => upload.until_ms));
    return Promise.resolve(found[0] && { from_ms: found[0].from_ms, until_ms: end, uploads: found.length });
  };
}

const steady = Array.from({ length: 30 }, (_, i): Minutes => [i, i + 1]);
// prettier-ignore
for (const [name, uploads, from, shown, want] of [
  ["a range, with the one before", steady, "x", [20, 30], [10, 20, 20, 30]],
  ["a range with nothing before it, in halves", steady, "x", [0, 60], [0, 15, 15, 30]],
  ["all the data, in halves", steady, "", [0, 30], [0, 15, 15, 30]],
  ["a file, with the longer one before it", [[0, 1], [10, 13], [90, 91]], "x", [90, 91], [9, 13, 90, 91]],
  ["the first of two files, with the second", [[0, 1], [90, 92]], "x", [0, 1], [0, 46, 46, 92]],
  ["two files, of which the second is far longer", [[0, 1], [10, 64]], "", [0, 64], [0, 8, 8, 64]],
] as const)
  test(`with no deploy it compares ${name}`, async () => {
    const change = await compareWithEarlier({ service: "s", from }, span(shown), surveyOf(uploads), []);
    assert.deepEqual(rangesOf(change), want);
  });

test("a service's only file is compared with the nearest other of its kind", async () => {
  const file = (name: string, minute: number, default_metric = "cpu", uploads = 1) =>
    ({ name, default_metric, uploads, ...span([minute, minute + 1]) }) as Service;
  const services = [
    file("old", 0),
    file("before", 5),
    file("heap", 8, "heap"),
    file("fleet", 8, "cpu", 99),
    file("after", 9),
  ];
  const change = await compareWithEarlier(
    { service: "after", from: "x" },
    span([9, 10]),
    surveyOf([[9, 10]]),
    services,
  );
  assert.deepEqual([change.base_service, rangesOf(change)], ["before", [5, 6, 9, 10]]);
});

test("fixed times have no `now` and no open end, and fixing them again changes nothing", () => {
  for (const [query, want] of [
    ["from=now-1h&until=now&base_from=now-2h&base_until=now-1h", [480, 540, 540, 600]],
    ["from=now-1h&base_from=60", [1, 590, 540, 590]],
    ["from=now-5m", [NaN, NaN, 595, 600]],
    ["", [NaN, NaN, NaN, 590]],
  ] as const) {
    const fixed = withFixedTimes(parseView(query), 600 * 60_000, 590 * 60_000);
    assert.deepEqual(
      rangesOf({ ...fixed, base_from: fixed.base_from.replace(/^60$/, "1970-01-01T00:01Z") }),
      want,
    );
    assert.deepEqual(withFixedTimes(fixed, 900 * 60_000), fixed);
  }
  assert.equal(withFixedTimes(parseView("from=now-soon"), 0).from, "now-soon");
});

test("stopping drops what tells the sides apart, and goes back to where it was started", () => {
  const stop = (query: string, origin?: string) => {
    const view = parseView(query);
    return decodeURIComponent(
      viewUrl({ ...view, ...stopComparing(view, origin === undefined ? origin : parseView(origin)) }),
    );
  };
  const deploy = "from=1&until=2&match=env=a,version=2&base_match=env=a,version=1&basis=run";
  assert.equal(stop(deploy), "?from=1&until=2&match=env=a");
  assert.equal(stop(deploy, "from=now-1h"), "?from=now-1h&match=env=a");
  assert.equal(stop(deploy, "match=version=2"), "?match=env=a,version=2");
  assert.equal(stop("match=host=a&base_match=host!=a", ""), "?");
  assert.equal(stop("match=host=a&base_from=1", ""), "?match=host=a");
});

test("swapping the sides swaps their services", () => {
  const { service, base_service } = swapSides(parseView("service=after&base_service=before"));
  assert.deepEqual([service, base_service], ["before", "after"]);
});

test("markers stay apart and within the frame, and only the latest from before the range are kept", () => {
  const minutes = [10, 20, 30, 540, 541, 541.1, 570, 599, 599.5];
  const deploys = minutes.map((at) =>
    deployOf([0, at], [at, at === 10 ? 600 : at + 1], `${at}`.padEnd(40, "f")),
  );
  const markers = placeMarkers(deploys, span([540, 600]), { left: 62, width: 600 }, 694);
  assert.deepEqual(
    markers.map(({ deploy, lineX }) => [deploy.time_ms / 60_000, lineX]),
    [
      [10, null],
      [30, null],
      [540, 62],
      [541, 72],
      [541.1, 73],
      [570, 362],
      [599, 652],
      [599.5, 657],
    ],
  );
  for (const [i, { left, width }] of markers.entries())
    assert.ok(left >= 0 && width >= 10 && left + width <= (markers[i + 1]?.left ?? 694));
});
