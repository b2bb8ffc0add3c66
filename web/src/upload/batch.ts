/** Some files that are uploaded together, and what has become of each. */
import type { ReceiptReply } from "#replies";
import { formatShare, plural } from "../format";
import { parseView, type View } from "../state/view";

export type Outcome =
  | { state: "waiting" }
  | { state: "sending"; sentBytes: number }
  | { state: "stored"; receipt: ReceiptReply }
  | { state: "failed"; reason: string };

export type Entry = Outcome & {
  file: File;
  /** The same for every attempt, so that the file counts once even if a reply was lost. */
  retryKey: string;
  /** Its own, beside those that were typed for all. */
  labels: string;
};
export type StoredEntry = Extract<Entry, { state: "stored" }>;

export const isStored = (entry: Entry): entry is StoredEntry => entry.state === "stored";

export function describeBatch(entries: readonly Entry[]): string {
  const sending = entries.find((entry) => entry.state === "sending");
  if (sending) {
    const place = entries.length > 1 ? ` (${entries.indexOf(sending) + 1} of ${entries.length})` : "";
    return `Sending ${sending.file.name}${place}: ${formatShare(sending.sentBytes, sending.file.size)}`;
  }
  const stored = entries.filter(isStored);
  const warnings = stored.flatMap(({ receipt }) => receipt.warnings).length;
  const missing = entries.length - stored.length;
  return [
    stored.length > 0 && `${plural(stored.length, "file")} stored`,
    warnings > 0 && plural(warnings, "warning"),
    missing > 0 && `${plural(missing, "file")} not stored`,
  ]
    .filter(Boolean)
    .join(", ");
}

export const viewOfEntry = ({ receipt }: StoredEntry): View => parseView(new URL(receipt.url).search);

/** The time that the files cover or, if they are of several services, the list of services. */
export function viewOfBatch(entries: readonly StoredEntry[]): View {
  const views = entries.map(viewOfEntry);
  const [first] = views;
  if (!first || views.some(({ service }) => service !== first.service)) return parseView("?overview=1");
  // A receipt's times are in Unix seconds.
  const times = views.flatMap(({ from, until }) => [Number(from), Number(until)]);
  return { ...first, from: String(Math.min(...times)), until: String(Math.max(...times)) };
}
