import assert from "node:assert/strict";
import { test } from "node:test";
import { complete, partialMatcherAt, withLabel } from "../src/state/matchers";

test("a label takes the place of what was said of its key, and its value stays a value", () => {
  assert.equal(withLabel('env="a,b", version=~"1.*"', "version", "2"), 'env="a,b",version="2"');
  assert.equal(withLabel('{versions="x"}', "version", 'a"\\,b'), 'versions="x",version="a\\"\\\\,b"');
});

test("what is being typed is completed, and a pattern or a finished matcher is not", () => {
  const cases: [typed: string, choice: string, want: string | null][] = [
    ["", "env", "env="],
    ['env="a,b", ho', "host", 'env="a,b", host='],
    ["host=", "web-1", 'host="web-1"'],
    ['env=a,host != "we', "web-1", 'env=a,host!="web-1"'],
    ['host="web-1"', "", null],
    ['host=~"we', "", null],
  ];
  for (const [typed, choice, want] of cases) {
    const typing = partialMatcherAt(typed);
    assert.equal(typing && complete(typing, choice), want);
  }
});
