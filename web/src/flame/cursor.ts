/** Walking the flame graph with the arrow keys. */
import { childrenOf, ROOT, type Tree } from "./tree";

export type Direction = "up" | "down" | "left" | "right";

/** The nearest node in the same row, within the zoomed frame. */
function beside(
  { depth, end, weight }: Tree,
  zoom: number,
  node: number,
  step: 1 | -1,
  least: number,
): number {
  for (let other = node + step; other > zoom && other < end[zoom]!; other += step)
    if (depth[other] === depth[node] && weight[other]! >= least) return other;
  return node;
}

/** The widest callee; above the zoomed frame, the only one that is drawn. */
function below(tree: Tree, zoom: number, node: number, least: number): number {
  const children = childrenOf(tree, node);
  if (node < zoom) return children.find((child) => zoom < tree.end[child]!) ?? node;
  const drawn = children.filter((child) => tree.weight[child]! >= least);
  return drawn.reduce((a, b) => (tree.weight[b]! > tree.weight[a]! ? b : a), drawn[0] ?? node);
}

/** Whether a node is the zoomed frame, above it or below it. */
export function isInZoom({ end }: Tree, zoom: number, node: number): boolean {
  return node < zoom ? zoom < end[node]! : node < end[zoom]!;
}

/** Passes over frames of less than the `least` weight. Stays on `node` where there is nothing in that direction. */
export function moveCursor(
  tree: Tree,
  zoom: number,
  node: number,
  direction: Direction,
  least: number,
): number {
  switch (direction) {
    case "up":
      return Math.max(ROOT, tree.parent[node]!);
    case "down":
      return below(tree, zoom, node, least);
    case "left":
      return beside(tree, zoom, node, -1, least);
    case "right":
      return beside(tree, zoom, node, 1, least);
  }
}
