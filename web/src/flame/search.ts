/** What to highlight. The matched share comes from the server, since this tree may be pruned. */
import type { Rest } from "./layout";
import { pathId, ROOT, type Tree } from "./tree";

/** Which of a tree's frames have a name that holds the text, in any case. */
export class Search {
  private readonly isMatch: boolean[];
  /** By node: how much of its weight is on paths that have a match in it or below it. */
  private readonly matched: Float64Array;
  /** The same for its pruned callees alone. */
  private readonly prunedMatched: Float64Array;

  /** Only the server can see into what it pruned, and `isAnswered` says that the tree is its reply for this text. */
  constructor(
    private readonly tree: Tree,
    text: string,
    private readonly isAnswered = true,
  ) {
    const needle = text.toUpperCase();
    const { name, short_name, display_name } = tree.reply.functions;
    this.isMatch = name.map((full, fn) =>
      [full, short_name[fn], display_name[fn]].some((each) => each?.toUpperCase().includes(needle)),
    );
    this.prunedMatched = new Float64Array(tree.fn.length);
    const pruned = tree.reply.pruned_callees;
    if (isAnswered) pruned.node.forEach((node, row) => (this.prunedMatched[node] = pruned.matched[row]!));
    this.matched = this.prunedMatched.slice();
    for (let node = tree.fn.length - 1; node > ROOT; node--) {
      if (this.matches(node)) this.matched[node] = tree.weight[node]!;
      this.matched[tree.parent[node]!]! += this.matched[node]!;
    }
  }

  matches(node: number): boolean {
    return this.isMatch[this.tree.fn[node]!] ?? false;
  }

  get hasMatch(): boolean {
    return this.matched[ROOT]! > 0;
  }

  /** How much of a block's weight is on paths that have a match within it. */
  weightIn({ node, narrow }: Rest): number {
    return narrow.reduce((sum, callee) => sum + this.matched[callee]!, this.prunedMatched[node]!);
  }

  /** The widest match in a block, of the nodes that the tree has. */
  nodeIn({ narrow }: Rest): number | undefined {
    const { end, weight } = this.tree;
    let widest: number | undefined;
    for (const callee of narrow)
      for (let node = callee; node < end[callee]!; node++)
        if (this.matches(node) && weight[node]! > (widest ? weight[widest]! : 0)) widest = node;
    return widest;
  }

  /** The id of the widest match in a block, pruned or not. */
  pathIn(rest: Rest): string | undefined {
    const { tree } = this;
    const node = this.nodeIn(rest);
    if (node !== undefined) return pathId(tree, node);
    const listed = this.isAnswered ? tree.reply.matches : undefined;
    const narrow = new Set(rest.narrow.flatMap((callee) => subtree(tree, callee)));
    return listed?.id.find((id, row) => {
      const above = listed.node[row]!;
      return id !== pathId(tree, above) && (above === rest.node || narrow.has(above));
    });
  }
}

function subtree({ end }: Tree, node: number): number[] {
  return Array.from({ length: end[node]! - node }, (_, offset) => node + offset);
}

/** In a block this wide, one pixel too many does not mislead. */
const WIDE_BLOCK_PX = 50;

/** How much of a block to paint as a match: its true share, but where that does no harm, enough to see. */
export function matchedWidth(rest: Rest, search: Search): number {
  const width = (rest.width * search.weightIn(rest)) / rest.weight;
  return width > 0 && (rest.width >= WIDE_BLOCK_PX || rest.isWidened) ? Math.max(1, width) : width;
}
