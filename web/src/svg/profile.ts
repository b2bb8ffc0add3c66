/** The whole tree, as server/export/svg.c puts it into an SVG. Sums here are exact. */
import type { FlameReply } from "../api/flamegraph";
import type { Search } from "../flame/search";
import { buildTree, ROOT, type Tree } from "../flame/tree";

/** Nodes are in depth-first pre-order. */
export interface Embedded {
  unit: string;
  decimals: number;
  inverted: boolean;
  /** What its paths were chosen by, if anything. */
  search: string;
  functions: [name: string, displayName: string, module: string, colour: string, shortName: string][];
  depth: number[];
  function: number[];
  /** The numbers of the nodes that are. */
  inlined: number[];
  /** Whole numbers of 10^-decimals, separated by spaces. */
  self: string;
}

function parentsOf(depths: readonly number[]): number[] {
  const path: number[] = [];
  return depths.map((depth, node) => {
    path[depth] = node;
    return path[depth - 1] ?? -1;
  });
}

export class Profile {
  readonly tree: Tree;
  readonly self: bigint[];
  readonly total: bigint[];

  constructor(readonly data: Embedded) {
    const parent = parentsOf(data.depth);
    this.self = data.self.split(" ").map(BigInt);
    this.total = [...this.self];
    for (let node = parent.length - 1; node > ROOT; node--) this.total[parent[node]!]! += this.total[node]!;
    this.tree = buildTree(this.asReply(parent));
  }

  private asReply(parent: number[]): FlameReply {
    const { unit, functions, function: fn } = this.data;
    const column = (index: 0 | 1 | 2 | 4) => functions.map((row) => row[index]);
    const inlined = new Set(this.data.inlined);
    return {
      unit,
      total: this.approximate(this.total[ROOT]!),
      functions: { name: column(0), short_name: column(4), display_name: column(1), module: column(2) },
      nodes: {
        parent,
        function: fn,
        self: this.self.map((value) => this.approximate(value)),
        total: this.total.map((value) => this.approximate(value)),
        id: [],
        calls: [],
        partial: [],
        counted_total: [],
        inlined: parent.map((_, node) => inlined.has(node)),
      },
      pruned: 0,
      pruned_callees: { node: [], count: [], size: [], matched: [] },
    };
  }

  approximate(value: bigint): number {
    return Number(value) / 10 ** this.data.decimals;
  }

  exact(value: bigint): string {
    const { decimals } = this.data;
    const [size, scale] = [value < 0 ? -value : value, 10n ** BigInt(decimals)];
    const fraction = `.${(size % scale).toString().padStart(decimals, "0")}`.replace(/\.?0*$/, "");
    return `${value < 0 ? "-" : ""}${(size / scale).toLocaleString("en-US")}${fraction}`;
  }

  /** Undefined for the root. */
  colour(node: number): string | undefined {
    return this.data.functions[this.tree.fn[node]!]?.[3];
  }

  /** Every path that holds a match, counted once. */
  matchedTotal(search: Search): bigint {
    let sum = 0n;
    for (let node = 1; node < this.total.length;) {
      const isMatch = search.matches(node);
      if (isMatch) sum += this.total[node]!;
      node = isMatch ? this.tree.end[node]! : node + 1;
    }
    return sum;
  }
}
