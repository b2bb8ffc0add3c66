import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeTree } from "../src/api/flamegraph";
import { api, decode } from "../src/api/requests";
import { parseView } from "../src/state/view";
import { flameOf, SMALL } from "./profiles";

test("requests are relative, and escape what they carry", () => {
  const view = { ...parseView("?service=a&metric=wall&search=x"), function: "operator+(A&)" };
  assert.equal(api.function(view).url, "api/v1/function?service=a&metric=wall&name=operator%2B%28A%26%29");
  assert.equal(api.services().url, "api/v1/services");
});

test("a good reply is decoded, whatever fields were added to it", () => {
  assert.deepEqual(decode(decodeTree, 200, { ...flameOf(SMALL), added: 1 }), flameOf(SMALL));
});

test("a bad reply is an error that says what is wrong", () => {
  const good = flameOf(SMALL);
  const withNodes = (columns: object) => ({ ...good, nodes: { ...good.nodes, ...columns } });
  const cases: [status: number, body: unknown, RegExp][] = [
    [404, { error: { code: "not_found", message: "no such service" } }, /^Error: no such service$/],
    [502, undefined, /HTTP 502/],
    [200, undefined, /not understood: body/],
    [200, { ...good, total: "100" }, /not understood: total/],
    [200, { ...good, unit: undefined }, /not understood: unit/],
    [200, { ...good, total_interval: [1] }, /not understood: total_interval/],
    [200, withNodes({ calls: ["many"] }), /not understood: nodes\.calls\.0/],
    [200, withNodes({ self: [0] }), /do not form a tree/],
    [200, withNodes({ parent: [-1, 0, 2, 2, 2, 1, 5] }), /do not form a tree/],
    [200, withNodes({ function: [-1, 0, 1, 2, 3, 4, 99] }), /do not form a tree/],
  ];
  for (const [status, body, want] of cases) assert.throws(() => decode(decodeTree, status, body), want);
});
