/** Two files that are to be compared. The first is the base. */
import { withLabel } from "../state/matchers";
import type { View } from "../state/view";
import { isStored, viewOfEntry, type Entry, type StoredEntry } from "./batch";

const KEY = "file";

/** Files under one service may cover the same time, so each gets a label of its own. */
export function labelsOfPair(entries: readonly Entry[], entry: Entry): string {
  const [first, second] = entries;
  const isNamesake = entry.retryKey === second?.retryKey && first?.file.name === second.file.name;
  return withLabel("", KEY, entry.file.name + (isNamesake ? " (2)" : ""));
}

/** One that was already stored has not taken the label. A profile belongs to the millisecond at which it starts. */
function sideOf(entry: StoredEntry) {
  const view = viewOfEntry(entry);
  return { ...view, match: entry.receipt.duplicate ? "" : entry.labels, startS: Number(view.from) };
}

/** Undefined unless they are two that are stored, and something tells them apart. */
export function comparisonOfPair([first, second, third]: readonly Entry[]): View | undefined {
  if (!first || !second || third || !isStored(first) || !isStored(second)) return undefined;
  const [base, current] = [sideOf(first), sideOf(second)];
  const isOneService = base.service === current.service;
  const needsTimes = isOneService && !(base.match && current.match);
  if (needsTimes && base.startS === current.startS) return undefined;
  const until = (own: typeof base, other: typeof base) =>
    needsTimes && other.startS > own.startS && other.startS < Number(own.until) ? other.from : own.until;
  return {
    ...viewOfEntry(second),
    match: current.match,
    until: until(current, base),
    base_service: isOneService ? "" : base.service,
    base_match: base.match || (current.match && "{}"),
    base_from: base.from,
    base_until: until(base, current),
  };
}
