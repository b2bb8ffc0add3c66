import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { refreshNow } from "../api/useQuery";
import { isStored, type Entry, type Outcome } from "./batch";
import { suggestService, type Options } from "./options";
import { labelsOfPair } from "./pair";
import { post } from "./post";

export interface Batch {
  entries: readonly Entry[];
  isSending: boolean;
  /** The service that the files go under unless another is typed. If empty, each goes under its own. */
  suggestedService: string;
  /** The files join those that are still to be sent or, if there are none, start a new batch. */
  add: (files: readonly File[]) => "joined" | "replaced";
  /** Sends those that are not yet stored, one by one. A file that fails does not stop the rest. */
  send: (options: Options, isPair: boolean) => Promise<readonly Entry[]>;
  stop: () => void;
  clear: () => void;
}

const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function useBatch(): Batch {
  const [entries, setEntries] = useState<readonly Entry[]>([]);
  const [sending, setSending] = useState<AbortController | null>(null);
  /** `entries`, for what goes on between renderings. */
  const latest = useRef(entries);
  const update = (next: readonly Entry[]) => setEntries((latest.current = next));
  const suggestedService = suggestService(entries.map(({ file }) => file.name));

  useLayoutEffect(() => {
    if (!sending) return undefined;
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal: sending.signal });
    return () => sending.abort();
  }, [sending]);

  async function sendOne(entry: Entry, options: Options, stop: AbortSignal) {
    const { file, retryKey, labels } = entry;
    const report = (outcome: Outcome) =>
      update(
        latest.current.map((old) =>
          old.retryKey === retryKey ? { file, retryKey, labels, ...outcome } : old,
        ),
      );
    report({ state: "sending", sentBytes: 0 });
    await post(entry, options, stop, (sentBytes) => report({ state: "sending", sentBytes })).then(
      (receipt) => report({ state: "stored", receipt }),
      (failure: unknown) => report({ state: "failed", reason: (failure as Error).message }),
    );
  }

  return {
    entries,
    isSending: sending !== null,
    suggestedService,
    add(files) {
      const joins = sending !== null || latest.current.some(({ state }) => state === "waiting");
      const added = files.map((file): Entry => ({
        file,
        retryKey: randomKey(),
        labels: "",
        state: "waiting",
      }));
      update(joins ? [...latest.current, ...added] : added);
      return joins ? "joined" : "replaced";
    },
    async send(options, isPair) {
      const controller = new AbortController();
      setSending(controller);
      for (const entry of latest.current)
        if (!isStored(entry) && !controller.signal.aborted)
          await sendOne(
            { ...entry, labels: isPair ? labelsOfPair(latest.current, entry) : "" },
            { service: suggestedService, ...options },
            controller.signal,
          );
      setSending(null);
      if (latest.current.some(isStored)) refreshNow();
      return latest.current;
    },
    stop: () => sending?.abort(),
    clear: () => update([]),
  };
}
