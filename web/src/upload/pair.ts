/** Two files that are to be compared. The first is the base. */
import { withLabel } from "../state/matchers";
import type { View } from "../state/view";
import { isStored, viewOfEntry, type Entry, type StoredEntry } from "./batch";

const KEY = "file";

/** Files under one service may cover the same time, so each gets a label of its own. */
export function labelsOfPair(entries: readonly Entry[], entry: Entry): string {
  const [first, second] = entries;
  const hasSameName = entry.retryKey === second?.retryKey && first?.file.name === second.file.name;
  return withLabel("", KEY, entry.file.name + (hasSameName ? " (2)" : ""));
}

/** One that was already stored has not taken the label. A profile belongs to the millisecond at which it starts. */
function sideOf(entry: StoredEntry) {
  const view = viewOfEntry(entry);
  return { ...view, match: entry.receipt.duplicate ? "" : entry.labels, startS: Number(view.from) };
}

function storedPair([first, second, third]: readonly Entry[]) {
  return first && second && !third && isStored(first) && isStored(second)
    ? ([first, second] as const)
    : undefined;
}

/** The one that either file opens with, if both have it. A link that names none is to cpu. */
function sharedMetric(first: StoredEntry, second: StoredEntry): string | undefined {
  const shared = second.receipt.metrics.filter((name) => first.receipt.metrics.includes(name));
  const preferred = [second, first].map((entry) => viewOfEntry(entry).metric || "cpu");
  return preferred.find((name) => shared.includes(name)) ?? shared[0];
}

/** Undefined unless they are two that are stored, and have no metric in common. */
export function describeMismatch(entries: readonly Entry[]): string | undefined {
  const pair = storedPair(entries);
  if (!pair || sharedMetric(...pair)) return undefined;
  const lists = pair.map(({ file, receipt }) => `${file.name} has ${receipt.metrics.join(", ") || "none"}`);
  return `The files have no metric in common, so they cannot be compared: ${lists.join("; ")}.`;
}

/** Undefined unless they are two that are stored, have a metric in common, and can be told apart. */
export function comparisonOfPair(entries: readonly Entry[]): View | undefined {
  const pair = storedPair(entries);
  const metric = pair && sharedMetric(...pair);
  if (!metric) return undefined;
  const [first, second] = pair;
  const [base, current] = [sideOf(first), sideOf(second)];
  const isOneService = base.service === current.service;
  const needsTimes = isOneService && !(base.match && current.match);
  if (needsTimes && base.startS === current.startS) return undefined;
  const until = (own: typeof base, other: typeof base) =>
    needsTimes && other.startS > own.startS && other.startS < Number(own.until) ? other.from : own.until;
  return {
    ...viewOfEntry(second),
    metric,
    match: current.match,
    until: until(current, base),
    base_service: isOneService ? "" : base.service,
    base_match: base.match || (current.match && "{}"),
    base_from: base.from,
    base_until: until(base, current),
  };
}
