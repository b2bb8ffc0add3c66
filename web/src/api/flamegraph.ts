/** The replies of /flamegraph and /compare/flamegraph, in the one form that the page draws. */
import {
  decodeDifferentialFlamegraph,
  decodeFlamegraph,
  type DifferentialFlamegraphReply,
  type FlamegraphReply,
} from "#replies";

type Shared = "unit" | "functions" | "pruned" | "pruned_callees" | "callee_count" | "matches";

export interface FlameReply extends Pick<
  FlamegraphReply,
  Shared | "total" | "total_interval" | "nodes" | "function_counts"
> {
  /** Only in a differential tree. Its `nodes` has both sides added together, since that is what is laid out. */
  sides?: DifferentialFlamegraphReply["nodes"];
}

/** Checks what a schema cannot, and a walk of the tree needs to end: whole columns, and parents before children. */
function checkTree<T extends FlamegraphReply | DifferentialFlamegraphReply>(reply: T): T {
  const { functions, nodes, pruned_callees } = reply;
  const isEven = (table: Record<string, unknown>) =>
    new Set(Object.values(table).flatMap((column) => (Array.isArray(column) ? column.length : []))).size ===
    1;
  const isTree =
    [functions, nodes, pruned_callees].every(isEven) &&
    nodes.parent.every((parent, node) => (node === 0 ? parent === -1 : parent >= 0 && parent < node)) &&
    nodes.function.every((fn, node) => node === 0 || fn in functions.name);
  if (!isTree) throw new Error("its nodes do not form a tree");
  return reply;
}

export const decodeTree = (body: unknown): FlameReply => checkTree(decodeFlamegraph(body));

export function decodeDifferentialTree(body: unknown): FlameReply {
  const { nodes, ...rest } = checkTree(decodeDifferentialFlamegraph(body));
  const self = nodes.self.map((value, node) => value + nodes.base_self[node]!);
  const total = nodes.total.map((value, node) => value + nodes.base_total[node]!);
  return {
    ...rest,
    total: total[0] ?? 0,
    nodes: { ...nodes, self, total, calls: [], partial: [], counted_total: [] },
    sides: nodes,
  };
}
