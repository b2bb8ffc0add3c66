/** Keeps a reply up to date. All queries refresh on the same triggers, so that the panels change together. */
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { NotFound, ApiError, send, type ApiRequest } from "./requests";
import { Schedule, type Trigger, type Outcome } from "./schedule";

const POLL_INTERVAL_MS = 2000;
/** Data that is older than this, beside what the server has, is not called live. */
const MAX_LIVE_DELAY_MS = 15_000;

export interface Query<T> {
  /** The latest good reply. It outlives a failed refresh, but not a failed new request. */
  data?: T;
  error?: string;
  /** The error says that there is no such thing. */
  isMissing?: boolean;
  /** `data` answers an earlier request, and the current one is on its way. */
  stale: boolean;
}

/** Each query on the page, and how to ask it again. */
const queries = new Map<Schedule, { url: string; load: () => void }>();
/** Told when the queries' delays may have changed. */
const listeners = new Set<() => void>();

function notifyListeners(): void {
  for (const listener of listeners) listener();
}

function refresh(trigger: Trigger): void {
  for (const [schedule, { load }] of queries) if (schedule.isDue(performance.now(), trigger)) load();
  notifyListeners();
}

/** Sends one of the page's queries again, and leaves the others alone. */
export function refreshOne(request: ApiRequest<unknown>): void {
  for (const { url, load } of queries.values()) if (url === request.url) load();
}

export function refreshNow(): void {
  refresh("user");
}

/**
 * While the page is visible, retries the queries that have failed, and if `isLive` keeps all of them fresh.
 * `uploads` is the shown service's count. Returns how far behind the page is in ms, or 0 if it is keeping up.
 */
export function useAutoRefresh(isLive: boolean, uploads: number | undefined): number {
  const [delayMs, setDelay] = useState(0);
  useLayoutEffect(() => {
    const poll = () => document.hidden || refresh(isLive ? "poll" : "retry");
    function updateDelay() {
      const worst = Math.max(...[...queries.keys()].map((schedule) => schedule.delay(performance.now())));
      setDelay(isLive && worst > MAX_LIVE_DELAY_MS ? worst : 0);
    }
    const timer = setInterval(poll, POLL_INTERVAL_MS);
    document.addEventListener("visibilitychange", poll);
    listeners.add(updateDelay);
    poll();
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", poll);
      listeners.delete(updateDelay);
    };
  }, [isLive]);
  // A layout effect runs before the queries of a newly shown service subscribe, so they do not load twice.
  useLayoutEffect(() => {
    if (isLive) refresh("upload");
  }, [isLive, uploads]);
  return delayMs;
}

/** 502 to 504 are also what a proxy says while the server is down. */
function outcomeOf(error: unknown): Outcome {
  if (!(error instanceof ApiError) || [429, 502, 503, 504].includes(error.status)) return "unavailable";
  return error.status >= 500 ? "server_error" : "client_error";
}

/** With null it asks nothing, and has no data. */
export function useQuery<T>(request: ApiRequest<T> | null): Query<T> {
  const { url = "", decoder, polled = false, isLowPriority = false } = request ?? {};
  const [result, setResult] = useState<{ url: string } & Omit<Query<T>, "stale">>({ url });

  useEffect(() => {
    if (!decoder) return setResult((last) => (last.url ? { url } : last));
    const wanted = { url, decoder };
    let running = new AbortController();
    const schedule = new Schedule(polled, isLowPriority);

    async function load() {
      running.abort();
      const { signal } = (running = new AbortController());
      schedule.begin(performance.now());
      const { outcome, ...fields } = await send(wanted, signal).then(
        (data) => ({ outcome: "success" as const, data }),
        (error: unknown) => ({
          outcome: outcomeOf(error),
          error: error instanceof Error ? error.message : String(error),
          isMissing: error instanceof NotFound,
        }),
      );
      if (signal.aborted) return;
      schedule.end(performance.now(), outcome);
      setResult((last) => ({ url, data: last.url === url ? last.data : undefined, ...fields }));
      notifyListeners();
    }

    void load();
    queries.set(schedule, { url, load: () => void load() });
    return () => {
      queries.delete(schedule);
      running.abort();
    };
  }, [url, decoder, polled, isLowPriority]);

  if (!request) return { stale: false };
  const stale = result.url !== url;
  return {
    data: result.data,
    error: stale ? undefined : result.error,
    isMissing: !stale && result.isMissing,
    stale,
  };
}
