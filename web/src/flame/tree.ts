/** The call tree, in columns. Nothing here recurses: a profile can be 10,000 frames deep. */
import type { FunctionCount, Interval, Pair } from "#replies";
import type { FlameReply } from "../api/flamegraph";

export const ROOT = 0;

/** Nodes are in depth-first pre-order, so the subtree of n is the nodes from n up to end[n]. */
export interface Tree {
  reply: FlameReply;
  parent: Int32Array;
  /** An index into reply.functions; -1 for the root. */
  fn: Int32Array;
  end: Int32Array;
  depth: Int32Array;
  /** The depth of the deepest node in the subtree. */
  deepest: Int32Array;
  /** The room that a node takes: its total, but with negative values counted by their size. Above a zoom that was fetched, only what the tree has. */
  weight: Float64Array;
  /** The part of `weight` that belongs to children which the server left out. */
  pruned: Float64Array;
  /** How many of those there are. */
  prunedCount: Int32Array;
}

/** What is known of one node. */
export interface Frame {
  /** Empty for the root. */
  name: string;
  shortName: string;
  /** The short name, with what tells it from its overloads. */
  displayName: string;
  module: string;
  self: number;
  total: number;
  self_interval: Interval | undefined;
  total_interval: Interval | undefined;
  calls: number | null;
  partial: boolean;
  counted_total: number | null;
  inlined: boolean;
}

function fillDownwards({ parent, depth }: Tree): void {
  for (let node = 1; node < parent.length; node++) depth[node] = depth[parent[node]!]! + 1;
}

function fillUpwards({ reply, parent, end, depth, deepest, weight, pruned }: Tree): void {
  const { self } = reply.nodes;
  for (let node = parent.length - 1; node >= ROOT; node--) {
    weight[node]! += Math.abs(self[node]!) + pruned[node]!;
    end[node] = Math.max(end[node]!, node + 1);
    deepest[node] = Math.max(deepest[node]!, depth[node]!);
    if (node === ROOT) break;
    const above = parent[node]!;
    weight[above]! += weight[node]!;
    end[above] = Math.max(end[above]!, end[node]!);
    deepest[above] = Math.max(deepest[above]!, deepest[node]!);
  }
}

export function buildTree(reply: FlameReply): Tree {
  const count = reply.nodes.parent.length;
  const tree: Tree = {
    reply,
    parent: Int32Array.from(reply.nodes.parent),
    fn: Int32Array.from(reply.nodes.function),
    end: new Int32Array(count),
    depth: new Int32Array(count),
    deepest: new Int32Array(count),
    weight: new Float64Array(count),
    pruned: new Float64Array(count),
    prunedCount: new Int32Array(count),
  };
  for (const [row, node] of reply.pruned_callees.node.entries()) {
    tree.pruned[node] = reply.pruned_callees.size[row]!;
    tree.prunedCount[node] = reply.pruned_callees.count[row]!;
  }
  fillDownwards(tree);
  fillUpwards(tree);
  return tree;
}

export function frameAt({ reply: { functions, nodes }, fn }: Tree, node: number): Frame {
  const index = fn[node]!;
  const shortName = functions.short_name[index] ?? "all";
  return {
    name: functions.name[index] ?? "",
    shortName,
    displayName: functions.display_name[index] ?? shortName,
    module: functions.module[index] ?? "",
    self: nodes.self[node]!,
    total: nodes.total[node]!,
    self_interval: nodes.self_interval?.[node],
    total_interval: nodes.total_interval?.[node],
    calls: nodes.calls[node] ?? null,
    partial: nodes.partial[node] ?? false,
    counted_total: nodes.counted_total[node] ?? null,
    inlined: nodes.inlined[node]!,
  };
}

/** A patched function's calls from all its callers, for a node whose own path has no count. */
export function functionCountAt({ reply, fn }: Tree, node: number): FunctionCount | undefined {
  if (reply.nodes.calls[node] !== null || reply.nodes.inlined[node]) return undefined;
  return reply.function_counts?.find((count) => count.function === fn[node]);
}

/** Null unless the tree is a differential one. */
export function sidesAt({ reply: { sides } }: Tree, node: number): { self: Pair; total: Pair } | null {
  if (!sides) return null;
  return {
    self: { base: sides.base_self[node]!, current: sides.self[node]! },
    total: { base: sides.base_total[node]!, current: sides.total[node]! },
  };
}

/** Finds the node again after a refresh, under another metric or by a link. The root's is empty. */
export function pathId(tree: Tree, node: number): string {
  return tree.reply.nodes.id[node]!;
}

export function findPath(tree: Tree, id: string): number | null {
  const node = tree.reply.nodes.id.indexOf(id);
  return node < 0 ? null : node;
}

/** The weight that the server left out, anywhere below a node. */
export function prunedWithin({ pruned, end }: Tree, node: number): number {
  return pruned.subarray(node, end[node]).reduce((sum, weight) => sum + weight, 0);
}

export function childrenOf({ end }: Tree, node: number): number[] {
  const children = [];
  for (let child = node + 1; child < end[node]!; child = end[child]!) children.push(child);
  return children;
}

/** Whether the node's function is also one of its callers. */
export function isNested({ parent, fn }: Tree, node: number): boolean {
  let above = parent[node]!;
  while (above > ROOT && fn[above] !== fn[node]) above = parent[above]!;
  return above > ROOT;
}
