/** Keeps a reply up to date. All queries refresh on the same cues, so that the panels change together. */
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { NotFound, send, type ApiRequest } from "./requests";

const BEAT_MS = 2000;
/** A query rests this many times as long as it took, which bounds the load of a page left open. */
const REST_FACTOR = 4;

export interface Query<T> {
  /** The latest good reply. It outlives a failed refresh, but not a failed new request. */
  data?: T;
  error?: string;
  /** The error says that there is no such thing. */
  isMissing?: boolean;
  /** `data` answers an earlier request, and the current one is on its way. */
  stale: boolean;
}

type Cause = "user" | "beat" | "upload";

const listeners = new Set<(cause: Cause) => void>();

function announce(cause: Cause): void {
  for (const listener of listeners) listener(cause);
}

export function refreshNow(): void {
  announce("user");
}

/** Keeps queries fresh while `enabled` and the page is visible. `uploads` is the shown service's count. */
export function useAutoRefresh(enabled: boolean, uploads: number | undefined): void {
  useLayoutEffect(() => {
    if (!enabled) return undefined;
    const timer = setInterval(() => document.hidden || announce("beat"), BEAT_MS);
    return () => clearInterval(timer);
  }, [enabled]);
  // A layout effect runs before the queries of a newly shown service subscribe, so they do not load twice.
  useLayoutEffect(() => {
    if (enabled) announce("upload");
  }, [enabled, uploads]);
}

/** With null it asks nothing, and has no data. */
export function useQuery<T>(request: ApiRequest<T> | null): Query<T> {
  const { url = "", schema, polled = false } = request ?? {};
  const [result, setResult] = useState<{ url: string } & Omit<Query<T>, "stale">>({ url });

  useEffect(() => {
    if (!schema) return setResult((last) => (last.url ? { url } : last));
    const wanted = { url, schema };
    let running = new AbortController();
    let restUntil = 0;
    let outdated = false;

    async function load() {
      running.abort();
      const { signal } = (running = new AbortController());
      const start = performance.now();
      restUntil = Infinity;
      outdated = polled;
      const outcome = await send(wanted, signal).then(
        (data) => ({ data }),
        (error: unknown) => ({
          error: error instanceof Error ? error.message : String(error),
          isMissing: error instanceof NotFound,
        }),
      );
      if (signal.aborted) return;
      outdated ||= "error" in outcome;
      restUntil = performance.now() + REST_FACTOR * (performance.now() - start);
      setResult((last) => ({ url, data: last.url === url ? last.data : undefined, ...outcome }));
    }
    function refresh(cause: Cause) {
      // Polling is how uploads are noticed: to poll again on each one could go round without a pause.
      if (cause === "upload" && polled) return;
      outdated ||= cause === "upload";
      if (cause === "user" || (outdated && performance.now() >= restUntil)) void load();
    }

    void load();
    listeners.add(refresh);
    return () => {
      listeners.delete(refresh);
      running.abort();
    };
  }, [url, schema, polled]);

  if (!request) return { stale: false };
  const stale = result.url !== url;
  return {
    data: result.data,
    error: stale ? undefined : result.error,
    isMissing: !stale && result.isMissing,
    stale,
  };
}
