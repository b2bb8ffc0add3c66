import assert from "node:assert/strict";
import { test } from "node:test";
import { strengthOfChange } from "../src/flame/colours";
import { isInZoom, moveCursor, type Direction } from "../src/flame/cursor";
import { fitLabel } from "../src/flame/label";
import {
  boxAt,
  forkRow,
  isFrame,
  layout,
  ROW_HEIGHT,
  scrollToShow,
  type Rest,
  type Viewport,
} from "../src/flame/layout";
import { matchedWidth, Search } from "../src/flame/search";
import { frameAt, ROOT, type Tree } from "../src/flame/tree";
import { parseZoom, formatZoom } from "../src/flame/zoom";
import { chain, nodeOf, randomRows, SMALL, treeOf, type Row } from "./profiles";

const WHOLE: Viewport = { zoom: ROOT, width: 1000, firstRow: 0, lastRow: 1000 };

/** "row name x+width" for each box, in reading order. */
function drawing(tree: Tree, viewport: Partial<Viewport> = {}): string[] {
  return layout(tree, { ...WHOLE, ...viewport })
    .sort((a, b) => a.row - b.row || a.x - b.x)
    .map((box) => {
      const name = isFrame(box) ? frameAt(tree, box.node).shortName : `(${box.kind})`;
      return `${box.row} ${name} ${Math.round(box.x)}+${Math.round(box.width)}`;
    });
}

test("widths follow totals, and self time is the gap after the callees", () => {
  assert.deepEqual(drawing(treeOf(SMALL)), [
    "0 all 0+1000",
    "1 main 0+1000",
    "2 parse 0+600",
    "2 render 600+300",
    "3 lex 0+100",
    "3 number 100+300",
    "3 draw 600+300",
  ]);
});

test("a zoomed frame fills the width under its callers", () => {
  const tree = treeOf(SMALL);
  assert.deepEqual(drawing(tree, { zoom: nodeOf(tree, "parse"), width: 600, firstRow: 1 }), [
    "1 main 0+600",
    "2 parse 0+600",
    "3 lex 0+100",
    "3 number 100+300",
  ]);
});

test("narrow and pruned callees do not pass for self time", () => {
  const tiny = Array.from({ length: 100_000 }, (_, i): Row => [2, `f${i}`, 1]);
  const tree = treeOf([[1, "main", 100_000, 100_000], ...tiny, [2, "wide", 100_000]]);
  assert.deepEqual(drawing(tree, { firstRow: 2 }), ["2 wide 0+250", "2 (rest) 250+500"]);
});

test("negative values take room by their size", () => {
  const tree = treeOf([
    [1, "faster", -30],
    [1, "slower", 10],
  ]);
  assert.deepEqual(drawing(tree, { firstRow: 1 }), ["1 faster 0+750", "1 slower 750+250"]);
});

test("a tree 10,000 deep is laid out only where it is in view", () => {
  const tree = treeOf(chain(10_000));
  const want = ["9998 recurse 0+1000", "9999 recurse 0+1000"];
  assert.equal(tree.deepest[ROOT], 10_000);
  for (const zoom of [ROOT, 9999, 10_000])
    assert.deepEqual(drawing(tree, { zoom, firstRow: 9998, lastRow: 9999 }), want);
});

test("in random trees, boxes never overlap and frames lie within their callers", () => {
  for (let seed = 1; seed <= 30; seed++) {
    const tree = treeOf(randomRows(seed, 300));
    const zoom = seed % 2 ? ROOT : tree.parent[150]!;
    const boxes = layout(tree, { ...WHOLE, zoom }).sort((a, b) => a.row - b.row || a.x - b.x);
    for (const [i, box] of boxes.entries()) {
      const next = boxes[i + 1];
      const isWidened = [box, next].some((each) => each?.kind === "rest" && each.isWidened);
      assert.ok(next?.row !== box.row || isWidened || box.x + box.width <= next.x + 1e-6, `seed ${seed}`);
      if (!isFrame(box) || box.node === ROOT) continue;
      const caller = boxAt(boxes, box.x + box.width / 2, (box.row - 0.5) * ROW_HEIGHT);
      if (caller?.kind !== "rest" || !caller.isWidened)
        assert.equal(caller?.node, tree.parent[box.node], `seed ${seed}`);
    }
  }
});

test("a range of callees fills the width, whatever their caller's self time", () => {
  const tree = treeOf(SMALL);
  const callees = [nodeOf(tree, "lex"), nodeOf(tree, "number")];
  assert.deepEqual(drawing(tree, { zoom: nodeOf(tree, "parse"), callees, firstRow: 3 }), [
    "3 lex 0+250",
    "3 number 250+750",
  ]);
});

test("the zoomed frame's block is never too narrow to point at, and lies over its neighbour", () => {
  const tree = treeOf([
    [1, "huge", 1e12],
    [1, "speck", 1],
  ]);
  assert.deepEqual(drawing(tree, { firstRow: 1 }), ["1 huge 0+1000", "1 (rest) 994+6"]);
  assert.equal(boxAt(layout(tree, WHOLE), 997, ROW_HEIGHT)?.kind, "rest");
});

test("a zoom is written as a path, and perhaps a place among its callees", () => {
  assert.deepEqual(parseZoom(".50"), { path: "", skip: 50 });
  for (const text of ["", "0123456789ab", "0123456789ab.0", "a.b"])
    assert.equal(formatZoom(parseZoom(text)), text);
});

test("a label is not cut at a scope within its brackets", () => {
  assert.equal(fitLabel("std::sort<main::{lambda#1}>", 16), "sort<main::{lam…");
});

test("a change is coloured by its ratio, but faintly if it is a tiny part of the whole", () => {
  assert.deepEqual(
    [strengthOfChange(0, 9, 100), strengthOfChange(9, 0, 100), strengthOfChange(9, 9, 100)],
    [1, -1, 0],
  );
  assert.ok(strengthOfChange(0, 0.01, 100) < 0.1);
});

test("search ignores case, and takes no patterns", () => {
  const rows: Row[] = [...SMALL, [2, "größe", 1]];
  const found = (text: string) =>
    rows.map(([, name]) => name).filter((_, i) => new Search(treeOf(rows), text).matches(i + 1));
  assert.deepEqual(found("ER"), ["number", "render"]);
  assert.deepEqual(found("RÖSS"), ["größe"]);
  assert.deepEqual(found(".*"), []);
});

test("blocks are painted as far as they match, however many and narrow they are", () => {
  const callers = Array.from({ length: 500 }, (_, i): Row[] => [
    [1, `f${i}`, 70],
    [2, "hay", 20],
    [2, "on", 0],
    [3, "needle", 10],
  ]);
  const tree = treeOf(callers.flat());
  const search = new Search(tree, "needle");
  const rests = layout(tree, WHOLE).filter((box): box is Rest => box.kind === "rest");
  assert.equal(Math.round(rests.reduce((sum, rest) => sum + matchedWidth(rest, search), 0)), 100);
  assert.equal(frameAt(tree, search.nodeIn(rests[0]!)!).name, "needle");
});

test("the cursor moves among the frames that the zoom shows", () => {
  const tree = treeOf(SMALL);
  const cases: [zoom: string, from: string, Direction, to: string][] = [
    ["all", "all", "up", "all"],
    ["all", "parse", "down", "number"],
    ["all", "draw", "down", "draw"],
    ["all", "number", "right", "draw"],
    ["all", "draw", "left", "number"],
    ["all", "lex", "left", "lex"],
    ["parse", "number", "right", "number"],
    ["render", "main", "down", "render"],
    ["render", "render", "left", "render"],
  ];
  for (const [zoom, from, direction, to] of cases)
    assert.equal(moveCursor(tree, nodeOf(tree, zoom), nodeOf(tree, from), direction, 0), nodeOf(tree, to));
  const shown = SMALL.map(([, name]) => name).filter((name) =>
    isInZoom(tree, nodeOf(tree, "render"), nodeOf(tree, name)),
  );
  assert.deepEqual(shown, ["main", "render", "draw"]);
});

test("scrolling to a row moves as little as it can", () => {
  const rows = (row: number, below: number, top: number) =>
    scrollToShow(row, below, top * ROW_HEIGHT, 10 * ROW_HEIGHT) / ROW_HEIGHT;
  assert.deepEqual(
    [rows(25, 0, 20), rows(5, 0, 20), rows(40, 0, 20), rows(40, 3, 20), rows(40, 99, 20)],
    [20, 5, 31, 34, 40],
  );
});

test("the fork is where the calls that nearly every stack shares end", () => {
  const trunk: Row[] = [
    [1, "[unsampled]", 2],
    [1, "_start", 0],
    [2, "start_main", 3],
    [3, "main", 0],
  ];
  assert.equal(forkRow(treeOf([...trunk, [4, "parse", 50], [4, "render", 45]])), 3);
  assert.equal(forkRow(treeOf([[1, "worker", 50], ...trunk, [4, "parse", 50]])), 0);
  assert.equal(forkRow(treeOf(chain(100))), 0);
});
