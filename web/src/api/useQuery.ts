/** Keeps a reply up to date. All queries refresh on one beat, so that the panels change together. */
import { useEffect, useState } from "preact/hooks";
import { send, type ApiRequest } from "./requests";

const BEAT_MS = 2000;
/** A query rests this many times as long as it took, which bounds the load of a page left open. */
const REST_FACTOR = 4;

export interface Query<T> {
  /** The latest good reply. It outlives a failed refresh, but not a failed new request. */
  data?: T;
  error?: string;
  /** `data` answers an earlier request, and the current one is on its way. */
  stale: boolean;
}

const listeners = new Set<(forced: boolean) => void>();

export function refreshNow(): void {
  for (const listener of listeners) listener(true);
}

/** Refreshes every query on a beat, while `enabled` and the page is visible. */
export function useAutoRefresh(enabled: boolean): void {
  useEffect(() => {
    if (!enabled) return undefined;
    const timer = setInterval(() => {
      if (!document.hidden) for (const listener of listeners) listener(false);
    }, BEAT_MS);
    return () => clearInterval(timer);
  }, [enabled]);
}

export function useQuery<T>({ url, schema }: ApiRequest<T>): Query<T> {
  const [result, setResult] = useState<{ url: string; data?: T; error?: string }>({ url });

  useEffect(() => {
    let running = new AbortController();
    let restUntil = 0;

    async function load() {
      running.abort();
      const { signal } = (running = new AbortController());
      const start = performance.now();
      restUntil = Infinity;
      const outcome = await send({ url, schema }, signal).then(
        (data) => ({ data }),
        (error: unknown) => ({ error: error instanceof Error ? error.message : String(error) }),
      );
      if (signal.aborted) return;
      restUntil = performance.now() + REST_FACTOR * (performance.now() - start);
      setResult((last) => ({ url, data: last.url === url ? last.data : undefined, ...outcome }));
    }
    function refresh(forced: boolean) {
      if (forced || performance.now() >= restUntil) void load();
    }

    refresh(true);
    listeners.add(refresh);
    return () => {
      listeners.delete(refresh);
      running.abort();
    };
  }, [url, schema]);

  const stale = result.url !== url;
  return { data: result.data, error: stale ? undefined : result.error, stale };
}
