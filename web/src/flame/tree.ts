/** The call tree, in columns. Nothing here recurses: a profile can be 10,000 frames deep. */
import type { FlameReply } from "../api/replies";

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
  /** The room that a node takes: its total, but with negative values counted by their size. */
  weight: Float64Array;
  /** The part of `weight` that belongs to children which the server left out. */
  pruned: Float64Array;
  /** A 53-bit hash of the names from the root down. */
  pathHash: Float64Array;
  /** A hash of each function's name. */
  nameHash: Uint32Array;
}

/** What is known of one node. */
export interface Frame {
  /** Empty for the root. */
  name: string;
  shortName: string;
  module: string;
  self: number;
  total: number;
  calls: number | null;
  partial: boolean;
  counted_total: number | null;
  inlined: boolean;
}

/** MurmurHash3's finaliser. */
function mix(value: number): number {
  let hash = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

function hashNames(names: readonly string[], seed: number): Uint32Array {
  return Uint32Array.from(names, (name) => {
    let hash = seed;
    for (let i = 0; i < name.length; i++) hash = mix(hash ^ name.charCodeAt(i));
    return hash;
  });
}

function hashPaths({ parent, fn }: Tree, nameHash: Uint32Array): Uint32Array {
  const hashes = new Uint32Array(parent.length);
  for (let node = 1; node < parent.length; node++)
    hashes[node] = mix(hashes[parent[node]!]! + nameHash[fn[node]!]!);
  return hashes;
}

function fillDownwards(tree: Tree): void {
  const high = hashPaths(tree, hashNames(tree.reply.functions.name, 0x9e3779b9));
  const low = hashPaths(tree, tree.nameHash);
  for (let node = 1; node < tree.parent.length; node++) {
    tree.depth[node] = tree.depth[tree.parent[node]!]! + 1;
    tree.pathHash[node] = (high[node]! >>> 11) * 2 ** 32 + low[node]!;
  }
}

function fillUpwards({ reply, parent, end, depth, deepest, weight, pruned }: Tree): void {
  const { self, total } = reply.nodes;
  const childTotal = new Float64Array(parent.length);
  for (let node = parent.length - 1; node >= ROOT; node--) {
    pruned[node] = Math.abs(total[node]! - self[node]! - childTotal[node]!);
    weight[node]! += Math.abs(self[node]!) + pruned[node]!;
    end[node] = Math.max(end[node]!, node + 1);
    deepest[node] = Math.max(deepest[node]!, depth[node]!);
    if (node === ROOT) break;
    const above = parent[node]!;
    childTotal[above]! += total[node]!;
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
    pathHash: new Float64Array(count),
    nameHash: hashNames(reply.functions.name, 0x811c9dc5),
  };
  fillDownwards(tree);
  fillUpwards(tree);
  return tree;
}

export function frameAt({ reply: { functions, nodes }, fn }: Tree, node: number): Frame {
  const index = fn[node]!;
  return {
    name: functions.name[index] ?? "",
    shortName: functions.short_name[index] ?? "all",
    module: functions.module[index] ?? "",
    self: nodes.self[node]!,
    total: nodes.total[node]!,
    calls: nodes.calls[node] ?? null,
    partial: nodes.partial[node]!,
    counted_total: nodes.counted_total[node] ?? null,
    inlined: nodes.inlined[node]!,
  };
}

/**
 * Names a node by its path, so that it is found again after a refresh, under another metric or by a link.
 * The path itself can be megabytes long. The root's id is empty.
 */
export function pathId(tree: Tree, node: number): string {
  return node === ROOT ? "" : tree.pathHash[node]!.toString(36);
}

export function findPath(tree: Tree, id: string): number | null {
  const node = id === "" ? ROOT : tree.pathHash.indexOf(Number.parseInt(id, 36));
  return node < 0 ? null : node;
}

export function childrenOf({ end }: Tree, node: number): number[] {
  const children = [];
  for (let child = node + 1; child < end[node]!; child = end[child]!) children.push(child);
  return children;
}
