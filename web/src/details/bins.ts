/** The server lists only buckets that hold something. A chart needs the gaps too, and not too many bars. */
import type { LatencyReply, ValueSite } from "../api/replies";
import { formatCount, formatDuration, formatExact } from "../format";

const MAX_BINS = 48;

export interface Bin {
  /** Where it starts, for the axis. */
  tick: string;
  /** All that it covers. */
  label: string;
  count: number;
}

/** Buckets are log-linear, eight to a doubling, as in schema/upload.proto. */
function latencyBucket(ns: number): number {
  if (ns < 8) return Math.floor(ns);
  const shift = BigInt(Math.floor(ns)).toString(2).length - 4;
  return 8 * shift + Math.floor(ns / 2 ** shift);
}

function latencyBucketStart(bucket: number): number {
  return bucket < 8 ? bucket : (8 + (bucket % 8)) * 2 ** (Math.floor(bucket / 8) - 1);
}

/** The counts of bins `first`, `first` + 1 and so on, given [bin, count] pairs in any order. */
function spread(pairs: readonly (readonly [number, number])[]): { first: number; counts: number[] } {
  const bins = pairs.map(([bin]) => bin);
  const first = Math.min(...bins);
  const counts = Array.from({ length: Math.max(...bins) - first + 1 }, () => 0);
  for (const [bin, count] of pairs) counts[bin - first]! += count;
  return { first, counts };
}

export interface LatencyBins {
  bins: Bin[];
  /** The index of the bin that holds a duration. */
  indexOf: (ns: number) => number;
}

export function latencyBins(buckets: LatencyReply["buckets"]): LatencyBins {
  const numbers = buckets.map((bucket) => latencyBucket(bucket.from_ns));
  const spanned = Math.max(...numbers) - Math.min(...numbers) + 1;
  const merged = 2 ** Math.ceil(Math.log2(Math.max(1, spanned / MAX_BINS)));
  const binOf = (ns: number) => Math.floor(latencyBucket(ns) / merged);
  const start = (bin: number) => formatDuration(latencyBucketStart(bin * merged));

  const { first, counts } = spread(buckets.map((bucket) => [binOf(bucket.from_ns), bucket.count]));
  return {
    bins: counts.map((count, i) => ({
      tick: start(first + i),
      label: `${start(first + i)} – ${start(first + i + 1)}`,
      count,
    })),
    indexOf: (ns) => binOf(ns) - first,
  };
}

/** Bin 0 holds negative numbers, 1 holds zero, and each one after that a doubling. */
function sizeBin(from: string | null): number {
  if (from === null) return 0;
  return from === "0" ? 1 : 1 + BigInt(from).toString(2).length;
}

function describeSizeBin(bin: number): Omit<Bin, "count"> {
  if (bin === 0) return { tick: "< 0", label: "negative" };
  if (bin <= 2) return { tick: String(bin - 1), label: String(bin - 1) };
  const from = 1n << BigInt(bin - 2);
  return { tick: formatCount(Number(from)), label: `${formatExact(from)} – ${formatExact(2n * from - 1n)}` };
}

export function sizeBins(buckets: ValueSite["buckets"]): Bin[] {
  const { first, counts } = spread(buckets.map((bucket) => [sizeBin(bucket.from), bucket.count]));
  return counts.map((count, i) => ({ ...describeSizeBin(first + i), count }));
}
