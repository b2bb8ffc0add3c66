/** Time ranges, and the server's clock. The server resolves ranges; the page writes and describes them. */

export interface Range {
  from: string;
  until: string;
}

/** A range as the server resolved it. */
export interface Span {
  from_ms: number;
  until_ms: number;
}

export const ALL_DATA: Range = { from: "", until: "" };

export const PRESETS: readonly (Range & { label: string })[] = [
  { label: "Last minute", from: "now-1m", until: "now" },
  { label: "Last 5 minutes", from: "now-5m", until: "now" },
  { label: "Last 15 minutes", from: "now-15m", until: "now" },
  { label: "Last hour", from: "now-1h", until: "now" },
  { label: "Last 6 hours", from: "now-6h", until: "now" },
  { label: "Last 24 hours", from: "now-24h", until: "now" },
  { label: "Last 7 days", from: "now-7d", until: "now" },
  { label: "All data", ...ALL_DATA },
];

/** Whether an end of the range moves with the clock. */
export function isRelative({ from, until }: Range): boolean {
  return from.startsWith("now") || until.startsWith("now");
}

/** Whether what the range holds changes as time passes. */
export function isLive(range: Range): boolean {
  return range.until === "" || isRelative(range);
}

/** "2026-03-01 14:05:09" in the browser's time zone, with milliseconds only if there are any. */
export function localTime(unixMs: number): string {
  const shifted = new Date(unixMs - new Date(unixMs).getTimezoneOffset() * 60_000);
  return shifted
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z$/, "");
}

function utcTime(unixMs: number): string {
  return new Date(unixMs).toISOString().replace(".000Z", "Z");
}

/** NaN unless the bound is in Unix seconds or RFC 3339. */
function instantOf(bound: string): number {
  if (/^\d{1,11}(\.\d+)?$/.test(bound)) return Math.round(Number(bound) * 1000);
  return /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(bound) ? Date.parse(bound) : NaN;
}

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** A bound in Unix milliseconds, or NaN if it is empty or not understood. */
export function resolveBound(bound: string, nowMs: number): number {
  const [isMatch, sign, terms = ""] = /^now(?:([-+ ])((?:[\d.]+(?:ms|[smhdw]|$))+))?$/.exec(bound) ?? [];
  if (!isMatch) return instantOf(bound);
  let offsetMs = 0;
  for (const [, count, unit = "s"] of terms.matchAll(/([\d.]+)(ms|[smhdw])?/g))
    offsetMs += Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS];
  return Math.round(sign === "-" ? nowMs - offsetMs : nowMs + offsetMs);
}

/** One end of a range, for reading and editing: an instant in local time, anything else as it is. */
export function boundToText(bound: string): string {
  const unixMs = instantOf(bound);
  return Number.isNaN(unixMs) ? bound : localTime(unixMs);
}

/** The reverse. What is not a real local time goes to the server as typed, to be read or refused. */
export function textToBound(typed: string): string {
  const text = typed.trim();
  const [, day, time = "00:00"] =
    /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?))?$/.exec(text) ?? [];
  if (!day) return text;
  const unixMs = Date.parse(`${day}T${time}`);
  // Date.parse takes 30 February for a day in March.
  return !Number.isNaN(unixMs) && localTime(unixMs).startsWith(day) ? utcTime(unixMs) : text;
}

/** Joins two ends, and gives the day once if they share it. */
function joinEnds(from: string, until: string): string {
  const day = /^\d{4}-\d\d-\d\d /.exec(from)?.[0];
  return `${from} – ${day && until.startsWith(day) ? until.slice(day.length) : until}`;
}

export function describeSpan({ from_ms, until_ms }: Span): string {
  const second = (unixMs: number) => localTime(until_ms - from_ms < 1000 ? unixMs : unixMs - (unixMs % 1000));
  return joinEnds(second(from_ms), second(until_ms));
}

export function describeRange({ from, until }: Range): string {
  const preset = PRESETS.find((p) => p.from === from && (until === "" || (until === "now" && from !== "")));
  return preset?.label ?? joinEnds(boundToText(from) || "start", boundToText(until) || "now");
}

export function spanToRange({ from_ms, until_ms }: Span): Range {
  return { from: utcTime(Math.max(0, from_ms)), until: utcTime(Math.max(1, until_ms)) };
}

/** Scales a span about its middle and shifts it by a share of its length, in whole seconds. */
export function moveSpan({ from_ms, until_ms }: Span, scale: number, shift: number): Span {
  const length = until_ms - from_ms;
  const scaled = Math.max(1000, Math.round((length * scale) / 1000) * 1000);
  const offset = Math.sign(shift) * Math.max(1000, Math.abs(length * shift));
  const start = Math.round((from_ms + offset + (length - scaled) / 2) / 1000) * 1000;
  return { from_ms: start, until_ms: start + scaled };
}

let aheadMs = 0;

/** The time by the server's clock, which dates the data. The browser's own may be hours out. */
export const serverNow = (): number => Date.now() + aheadMs;

/** Each reply says when it was sent. */
export function setClockBy(response: Response): void {
  const sentMs = Number(response.headers.get("Emberline-Sent"));
  if (sentMs > 0) aheadMs = sentMs - Date.now();
}
