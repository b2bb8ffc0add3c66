/** How a comparison is put into words. */
import type { Change, ComparisonReply } from "#replies";

/** The others go without saying. */
export const CAUSES: Partial<Record<Change["cause"], string>> = {
  slower: "slower per call",
  faster: "faster per call",
  more_calls: "called more",
  fewer_calls: "called less",
};

export function describeBasis({ basis, per }: Pick<ComparisonReply, "basis" | "per">): string {
  return {
    process_second: "per second of each process",
    run: "per run",
    process: "per process",
    upload: "per upload",
    call: `per call of ${per ?? ""}`,
  }[basis];
}

export function formatPValue(p: number): string {
  return p < 0.001 ? "p < 0.001" : `p = ${p.toPrecision(1)}`;
}
