/** Where frames go. The root is the top row; a node's row is its depth at every zoom. */
import { childrenOf, ROOT, type Tree } from "./tree";

export const ROW_HEIGHT = 20;
const MIN_WIDTH = 1;
/** The zoomed frame's block can always be pointed at. */
const MIN_REST_WIDTH = 6;
const COMMON_PREFIX_SHARE = 0.9;

export interface Viewport {
  /** The node that fills the width. */
  zoom: number;
  /** If they are given, these callees of it and any that were pruned fill the width instead. */
  callees?: readonly number[];
  width: number;
  firstRow: number;
  lastRow: number;
}

interface Position {
  node: number;
  row: number;
  x: number;
  width: number;
}

export interface FrameBox extends Position {
  /** An "ancestor" is wider than it is drawn, as the callers of the zoomed frame are. */
  kind: "frame" | "ancestor";
}

/**
 * The smallest callees of `node`: those under a pixel wide, and those that the server left out. Without this block
 * they would look like their caller's self time.
 */
export interface Rest extends Position {
  kind: "rest";
  /** Those that the tree has. */
  narrow: number[];
  count: number;
  weight: number;
  /** How many larger ones are drawn before it. */
  drawn: number;
  isWidened: boolean;
}

export type Box = FrameBox | Rest;

function ancestorBoxes(tree: Tree, { zoom, width, firstRow, lastRow }: Viewport): Box[] {
  const boxes: Box[] = [];
  for (
    let node = tree.parent[zoom]!;
    node >= ROOT && tree.depth[node]! >= firstRow;
    node = tree.parent[node]!
  ) {
    const row = tree.depth[node]!;
    if (row <= lastRow) boxes.push({ kind: "ancestor", node, row, x: 0, width });
  }
  return boxes;
}

function weightOf({ weight, pruned }: Tree, caller: number, callees: readonly number[]): number {
  return callees.reduce((sum, node) => sum + weight[node]!, pruned[caller]!);
}

/** The weight of the narrowest frame that is drawn. */
export function leastWeight(
  tree: Tree,
  { zoom, callees, width }: Omit<Viewport, "firstRow" | "lastRow">,
): number {
  return (MIN_WIDTH * ((callees ? weightOf(tree, zoom, callees) : tree.weight[zoom]!) || 1)) / width;
}

/** The block comes first, if there is one. */
function calleeBoxes(tree: Tree, caller: Box, callees: readonly number[], least: number): Box[] {
  const boxes: Box[] = [];
  const narrow = [];
  const row = caller.row + 1;
  const widthOf = (weight: number) => (MIN_WIDTH * weight) / least;
  let x = caller.x;
  for (const node of callees) {
    const weight = tree.weight[node]!;
    if (weight >= least) {
      boxes.push({ kind: "frame", node, row, x, width: widthOf(weight) });
      x += widthOf(weight);
    } else if (weight > 0) narrow.push(node);
  }
  const { node } = caller;
  const weight = weightOf(tree, node, narrow);
  if (weight === 0) return boxes;
  const count = narrow.length + tree.prunedCount[node]!;
  const place = { node, row, x, width: widthOf(weight) };
  return [{ kind: "rest", ...place, narrow, count, weight, drawn: boxes.length, isWidened: false }, ...boxes];
}

function widen(rest: Rest, room: number): Rest {
  if (rest.width >= MIN_REST_WIDTH) return rest;
  return { ...rest, x: Math.min(rest.x, room - MIN_REST_WIDTH), width: MIN_REST_WIDTH, isWidened: true };
}

/** The boxes in view, in the order to paint them. Subtrees under a pixel wide, and rows below the last, are never visited. */
export function layout(tree: Tree, viewport: Viewport): Box[] {
  const { zoom, callees, width, firstRow, lastRow } = viewport;
  const least = leastWeight(tree, viewport);
  const boxes = ancestorBoxes(tree, viewport);
  const pending: Box[] = [
    { kind: callees ? "ancestor" : "frame", node: zoom, row: tree.depth[zoom]!, x: 0, width },
  ];
  for (let box = pending.pop(); box; box = pending.pop()) {
    const isZoom = box.node === zoom;
    if (box.row >= firstRow && box.row <= lastRow)
      boxes.push(box.kind === "rest" && isZoom ? widen(box, width) : box);
    if (box.kind !== "rest" && box.row < lastRow)
      pending.push(...calleeBoxes(tree, box, (isZoom && callees) || childrenOf(tree, box.node), least));
  }
  return boxes;
}

/** The boxes of one row, in view or not. */
export function layOutRow(tree: Tree, viewport: Viewport, row: number): Box[] {
  return layout(tree, { ...viewport, firstRow: row, lastRow: row });
}

export function isFrame(box: Box): box is FrameBox {
  return box.kind !== "rest";
}

/** `y` counts from the top of the root's row. */
export function boxAt(boxes: readonly Box[], x: number, y: number): Box | undefined {
  const row = Math.floor(y / ROW_HEIGHT);
  return boxes.filter((box) => box.row === row && x >= box.x && x < box.x + box.width).at(-1);
}

/** The scroll offset nearest to `scrollTop` at which a row, and `below` more if they fit, is in view. */
export function scrollToShow(row: number, below: number, scrollTop: number, height: number): number {
  const bottom = (row + 1 + below) * ROW_HEIGHT;
  return Math.min(row * ROW_HEIGHT, Math.max(scrollTop, bottom - height));
}

/**
 * The row at which the stacks diverge. Unwound stacks all start with the same calls, often more than fit
 * on the screen. It is 0 for a graph that never forks.
 */
export function forkRow(tree: Tree): number {
  const isCommon = (node: number) => tree.weight[node]! >= COMMON_PREFIX_SHARE * tree.weight[ROOT]!;
  let node = ROOT;
  for (let next; (next = childrenOf(tree, node).find(isCommon));) node = next;
  return tree.end[node] === node + 1 ? 0 : tree.depth[node]!;
}
