/** Which frames to highlight. The matched share comes from the server, since this tree may be pruned. */
import type { Tree } from "./tree";

/** Whether any node from `node` up to `end` matches. */
export type Matcher = (node: number, end: number) => boolean;

/** As the server does it: only ASCII letters have a case. */
function foldCase(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** Matches functions whose name or short name holds `search` in any case; null when there is nothing to search for. */
export function matcher(tree: Tree, search: string): Matcher | null {
  if (search === "") return null;
  const needle = foldCase(search);
  const holds = (text: string) => foldCase(text).includes(needle);
  const { name, short_name } = tree.reply.functions;
  const matches = name.map((full, fn) => holds(full) || holds(short_name[fn]!));
  const before = new Uint32Array(tree.fn.length + 1);
  tree.fn.forEach((fn, node) => (before[node + 1] = before[node]! + (matches[fn] ? 1 : 0)));
  return (node, end) => before[end]! > before[node]!;
}

/** The matching nodes that are below no other, widest first. */
export function outermostMatches(tree: Tree, search: string): number[] {
  const matches = matcher(tree, search);
  const nodes = [];
  for (let node = 1; matches && node < tree.fn.length;)
    if (matches(node, node + 1)) {
      nodes.push(node);
      node = tree.end[node]!;
    } else node++;
  return nodes.sort((a, b) => tree.weight[b]! - tree.weight[a]!);
}
