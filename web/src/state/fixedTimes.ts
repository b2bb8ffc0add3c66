/** Turns relative times into absolute ones, so that a view shows the same on any later day. */
import { resolveBound, spanToRange, type Range } from "./range";
import type { View } from "./view";

const wholeSecond = (unixMs: number) => Math.ceil(unixMs / 1000) * 1000;

function fixBound(bound: string, nowMs: number): string {
  const unixMs = bound.startsWith("now") ? resolveBound(bound, nowMs) : NaN;
  // What is not understood is left for the server to refuse.
  return Number.isNaN(new Date(unixMs).getTime())
    ? bound
    : spanToRange({ from_ms: unixMs, until_ms: 0 }).from;
}

function fixRange({ from, until }: Range, nowMs: number, dataEndMs: number): Range {
  const startMs = from ? resolveBound(from, nowMs) : 0;
  const endMs = dataEndMs > startMs ? wholeSecond(dataEndMs) : Math.max(nowMs, startMs + 1000);
  const end = Number.isNaN(endMs) ? "" : spanToRange({ from_ms: 0, until_ms: endMs }).until;
  return { from: fixBound(from, nowMs), until: until ? fixBound(until, nowMs) : end };
}

/** With instants for `now-1h` and the like. An open end becomes the end of the data. */
export function withFixedTimes(view: View, nowMs: number, dataEndMs = nowMs): View {
  const fix = (range: Range) => fixRange(range, wholeSecond(nowMs), dataEndMs);
  const hasBase = view.base_from || view.base_until;
  const base = hasBase ? fix({ from: view.base_from, until: view.base_until }) : { from: "", until: "" };
  return { ...view, ...fix(view), base_from: base.from, base_until: base.until };
}
