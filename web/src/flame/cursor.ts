/** Walking the flame graph with the arrow keys. */
import { childrenOf, ROOT, type Tree } from "./tree";

export type Direction = "up" | "down" | "left" | "right";

/** The nearest node in the same row, within the zoomed frame. */
function beside({ depth, end }: Tree, zoom: number, node: number, step: 1 | -1): number {
  for (let other = node + step; other > zoom && other < end[zoom]!; other += step)
    if (depth[other] === depth[node]) return other;
  return node;
}

/** The widest callee; above the zoomed frame, the only one that is drawn. */
function below(tree: Tree, zoom: number, node: number): number {
  const children = childrenOf(tree, node);
  if (node < zoom) return children.find((child) => zoom < tree.end[child]!) ?? node;
  return children.reduce((a, b) => (tree.weight[b]! > tree.weight[a]! ? b : a), children[0] ?? node);
}

/** Whether a node is the zoomed frame, above it or below it. */
export function isInZoom({ end }: Tree, zoom: number, node: number): boolean {
  return node < zoom ? zoom < end[node]! : node < end[zoom]!;
}

/** Stays on `node` where there is nothing in that direction. */
export function moveCursor(tree: Tree, zoom: number, node: number, direction: Direction): number {
  switch (direction) {
    case "up":
      return Math.max(ROOT, tree.parent[node]!);
    case "down":
      return below(tree, zoom, node);
    case "left":
      return beside(tree, zoom, node, -1);
    case "right":
      return beside(tree, zoom, node, 1);
  }
}
