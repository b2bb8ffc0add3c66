/** Numbers as people read them. Every function takes negative values too: imported profiles have them. */

type Scale = readonly (readonly [size: number, suffix: string])[];

const DURATIONS: Scale = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
  [60e9, "min"],
  [3600e9, "h"],
  [86400e9, "d"],
];
const BYTES: Scale = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((suffix, i) => [1024 ** i, suffix]);
const COUNTS: Scale = ["k", "M", "G", "T", "P", "E"].map((suffix, i) => [1000 ** (i + 1), suffix]);

/** Averages and the weights of folded text have decimals. */
const exact = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** Picks the unit after rounding, so that 999.9 ms is "1 s" and not "1,000 ms". */
function scaled(value: number, scale: Scale): string {
  let text = "";
  for (const [i, [size, suffix]] of scale.entries()) {
    const rounded = Number((value / size).toPrecision(3));
    const nextSize = scale[i + 1]?.[0] ?? Infinity;
    text = `${threeDigits.format(rounded)} ${suffix}`;
    if (Math.max(Math.abs(rounded) * size, Math.abs(value)) < nextSize) break;
  }
  return text;
}

export function formatDuration(ns: number): string {
  return ns === 0 ? "0" : scaled(ns, DURATIONS);
}

export function formatExact(count: number | bigint): string {
  return (count > -1 && count < 1 ? threeDigits : exact).format(count);
}

/** Exact while that is short enough to read at a glance. */
export function formatCount(count: number): string {
  return Math.abs(count) < 100_000 ? formatExact(count) : scaled(count, COUNTS);
}

/** To three digits, for an estimate. */
export function formatRoughly(count: number): string {
  return formatCount(Number(count.toPrecision(3)));
}

/** How far above an estimate its interval reaches, which is no less than below. */
export function formatMargin(estimate: number, high: number): string {
  return `±${Math.max(1, Math.round((100 * (high - estimate)) / estimate))}%`;
}

export function formatValue(value: number, unit: string): string {
  if (unit === "ns") return formatDuration(value);
  if (unit === "bytes") return scaled(value, BYTES);
  return unit === "count" || unit === "" ? formatCount(value) : `${formatCount(value)} ${unit}`;
}

/** With the unit once, where both ends have the same. */
export function formatInterval([low, high]: readonly [number, number], unit: string): string {
  const [from, to] = [formatValue(low, unit), formatValue(high, unit)];
  if (from === to) return to;
  const [digits, suffix] = from.split(" ");
  return `${suffix === to.split(" ")[1] ? digits : from} to ${to}`;
}

/** For an axis or a column, where there is no room to name the unit each time. */
export function briefUnit(unit: string): string {
  return unit === "ns" || unit === "bytes" ? unit : "";
}

export function formatBriefly(value: number, unit: string): string {
  return formatValue(value, briefUnit(unit));
}

/** Only nothing is "0%", and only everything is "100%". */
export function formatShare(part: number, total: number): string {
  if (part === 0) return "0%";
  if (total === 0) return "–";
  if (part === total) return "100%";
  const percent = (100 * part) / total;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  if (percent > 99.9 && percent < 100) return ">99.9%";
  return `${percent.toFixed(1)}%`;
}

/** The mean cost of a call, callees included, or null where there is no such thing. */
export function formatPerCall(
  countedTotal: number | null,
  calls: number | null,
  unit: string,
): string | null {
  return unit === "ns" && calls && countedTotal !== null ? formatDuration(countedTotal / calls) : null;
}

/** As one word of a shell command. */
export function shellWord(text: string): string {
  return /^[\w./+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** From one side to the other. Past a doubling, a factor is easier to read. */
export function formatChange({ base, current }: { base: number; current: number }): string {
  if (base === current) return "±0%";
  if (base === 0) return "new";
  if (current === 0) return "gone";
  const percent = Math.round((100 * (current - base)) / Math.abs(base));
  if (base > 0 && percent >= 100) return `×${threeDigits.format(Number((current / base).toPrecision(2)))}`;
  return `${percent === 0 ? "±" : percent < 0 ? "−" : "+"}${Math.abs(percent)}%`;
}

/** A time that has passed, in its largest whole unit. */
export function formatLength(ms: number): string {
  const units = [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
  ] as const;
  const [size, unit] = units.find(([least]) => ms >= 2 * least) ?? [1000, "s"];
  return `${formatExact(Math.floor(ms / size))} ${unit}`;
}

export function formatAge(ms: number): string {
  return ms < 2000 ? "just now" : `${formatLength(ms)} ago`;
}
