/** The server lists only buckets that hold something. A chart needs the gaps too, and not too many bars. */
import type { ValueSite } from "#replies";
import { formatDuration, formatExact, formatValue } from "../format";

const MAX_BINS = 48;

export interface Bin {
  /** Where it starts, for the axis. */
  tick: string;
  /** All that it covers. */
  label: string;
  count: number;
  /** That of the other side, in a comparison. */
  baseCount?: number;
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

type LatencyBuckets = readonly { from_ns: number; count: number }[];
type SizeBuckets = readonly { from: string | null; count: number }[];
type Counts = readonly (readonly [bin: number, count: number])[];

/** Every bin from the first to the last that either side has, given their counts in any order. */
function fillBins(
  own: Counts,
  base: Counts | undefined,
  describe: (bin: number) => Pick<Bin, "tick" | "label">,
) {
  const numbers = [...own, ...(base ?? [])].map(([bin]) => bin);
  const first = Math.min(...numbers);
  const sum = (counts: Counts, wanted: number) =>
    counts.reduce((all, [bin, count]) => all + (bin === wanted ? count : 0), 0);
  const bins = Array.from({ length: Math.max(...numbers) - first + 1 }, (_, i): Bin => ({
    ...describe(first + i),
    count: sum(own, first + i),
    ...(base && { baseCount: sum(base, first + i) }),
  }));
  return { first, bins };
}

export interface LatencyBins {
  bins: Bin[];
  /** The index of the bin that holds a duration. */
  indexOf: (ns: number) => number;
}

export function latencyBins(buckets: LatencyBuckets, base?: LatencyBuckets): LatencyBins {
  const numbers = [...buckets, ...(base ?? [])].map((bucket) => latencyBucket(bucket.from_ns));
  const spanned = Math.max(...numbers) - Math.min(...numbers) + 1;
  const merged = 2 ** Math.ceil(Math.log2(Math.max(1, spanned / (base ? MAX_BINS / 2 : MAX_BINS))));
  const binOf = (ns: number) => Math.floor(latencyBucket(ns) / merged);
  const start = (bin: number) => formatDuration(latencyBucketStart(bin * merged));

  const counts = (list: typeof buckets): Counts =>
    list.map((bucket) => [binOf(bucket.from_ns), bucket.count]);
  const { first, bins } = fillBins(counts(buckets), base && counts(base), (bin) => ({
    tick: start(bin),
    label: `${start(bin)} – ${start(bin + 1)}`,
  }));
  return { bins, indexOf: (ns) => binOf(ns) - first };
}

/** Bin 0 holds negative numbers, 1 holds zero, and each one after that a doubling. */
function sizeBin(from: string | null): number {
  if (from === null) return 0;
  return from === "0" ? 1 : 1 + BigInt(from).toString(2).length;
}

function describeSizeBin(bin: number, unit: string): Pick<Bin, "tick" | "label"> {
  if (bin === 0) return { tick: "< 0", label: "negative" };
  if (bin <= 2) return { tick: String(bin - 1), label: String(bin - 1) };
  const from = 1n << BigInt(bin - 2);
  return {
    tick: formatValue(Number(from), unit),
    label: `${formatExact(from)} – ${formatExact(2n * from - 1n)}`,
  };
}

/** Empty unless the site's values are sizes. */
export function unitOf({ kind, operation }: Pick<ValueSite, "kind" | "operation">): "bytes" | "" {
  return kind === "integer" && operation !== null && operation !== "argument" ? "bytes" : "";
}

export function sizeBins(buckets: SizeBuckets, unit = "", base?: SizeBuckets): Bin[] {
  const counts = (list: typeof buckets): Counts => list.map((bucket) => [sizeBin(bucket.from), bucket.count]);
  return fillBins(counts(buckets), base && counts(base), (bin) => describeSizeBin(bin, unit)).bins;
}
