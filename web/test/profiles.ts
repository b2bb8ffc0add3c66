/** Builds the replies that tests feed to the page's pure functions. */
import type { FlamegraphReply } from "#replies";
import { buildTree, frameAt, type Tree } from "../src/flame/tree";

/** A node in pre-order. Its total is worked out, plus `pruned` for children that were left out. */
export type Row = [depth: number, name: string, self: number, pruned?: number];

export function flameOf(rows: readonly Row[]): FlamegraphReply {
  const names = [...new Set(rows.map(([, name]) => name))];
  const numbers = new Map(names.map((name, i) => [name, i]));
  const nodes = { parent: [-1], function: [-1], self: [0], total: [0] };
  const lastAtDepth = [0];
  for (const [depth, name, self, pruned = 0] of rows) {
    lastAtDepth[depth] = nodes.parent.length;
    nodes.parent.push(lastAtDepth[depth - 1]!);
    nodes.function.push(numbers.get(name)!);
    nodes.self.push(self);
    nodes.total.push(self + pruned);
  }
  for (let node = rows.length; node > 0; node--) nodes.total[nodes.parent[node]!]! += nodes.total[node]!;
  const cut = [...rows.keys()].filter((row) => rows[row]![3]);
  const unknown = nodes.parent.map(() => null);
  const no = nodes.parent.map(() => false);
  return {
    service: "shop",
    metric: "cpu",
    aggregation: "sum",
    estimated: false,
    has_uncounted: false,
    patched: false,
    unit: "ns",
    total: nodes.total[0]!,
    partial: false,
    functions: {
      name: names,
      short_name: names,
      display_name: names.map(() => null),
      module: names.map(() => ""),
    },
    nodes: {
      ...nodes,
      id: nodes.parent.map((_, node) => (node ? String(node) : "")),
      calls: unknown,
      counted_total: unknown,
      partial: no,
      inlined: no,
    },
    pruned: 0,
    pruned_callees: {
      node: cut.map((row) => row + 1),
      count: cut.map(() => 1),
      size: cut.map((row) => rows[row]![3]!),
      matched: cut.map(() => 0),
    },
  };
}

export function treeOf(rows: readonly Row[]): Tree {
  return buildTree(flameOf(rows));
}

/** The first node with this name. */
export function nodeOf(tree: Tree, name: string): number {
  return tree.parent.findIndex((_, node) => frameAt(tree, node).shortName === name);
}

/** main 100 = self 10 + parse 60 (self 20 + lex 10 + number 30) + render 30 (draw 30). */
export const SMALL: Row[] = [
  [1, "main", 10],
  [2, "parse", 20],
  [3, "lex", 10],
  [3, "number", 30],
  [2, "render", 0],
  [3, "draw", 30],
];

export function chain(depth: number): Row[] {
  return Array.from({ length: depth }, (_, i) => [i + 1, "recurse", i === depth - 1 ? 1 : 0]);
}

/** The same tree for the same seed. */
export function randomRows(seed: number, count: number): Row[] {
  let state = seed;
  const below = (limit: number) => (state = (state * 48271) % 2147483647) % limit;
  let depth = 0;
  return Array.from({ length: count }, (_, i) => {
    depth = Math.max(1, depth + 1 - (below(2) ? 0 : below(5)));
    return [depth, `f${i}`, below(10) ** 3, below(8) === 0 ? below(500) : 0];
  });
}
