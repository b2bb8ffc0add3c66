/** Keeps a reply up to date. All queries refresh on the same cues, so that the panels change together. */
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { NotFound, Refusal, send, type ApiRequest } from "./requests";
import { Schedule, type Cue, type Ending } from "./schedule";

const BEAT_MS = 2000;
/** Data that is older than this, beside what the server has, is not called live. */
const LONGEST_LIVE_DELAY_MS = 15_000;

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
const queries = new Map<Schedule, () => void>();
/** Told when the queries' delays may have changed. */
const watchers = new Set<() => void>();

function tellWatchers(): void {
  for (const watcher of watchers) watcher();
}

function announce(cue: Cue): void {
  for (const [schedule, load] of queries) if (schedule.isDue(performance.now(), cue)) load();
  tellWatchers();
}

export function refreshNow(): void {
  announce("user");
}

/**
 * While the page is visible, retries the queries that have failed, and if `isLive` keeps all of them fresh.
 * `uploads` is the shown service's count. Returns how far behind the page is in ms, or 0 if it is keeping up.
 */
export function useAutoRefresh(isLive: boolean, uploads: number | undefined): number {
  const [delayMs, setDelay] = useState(0);
  useLayoutEffect(() => {
    const beat = () => document.hidden || announce(isLive ? "beat" : "retry");
    function watch() {
      const worst = Math.max(...[...queries.keys()].map((schedule) => schedule.delay(performance.now())));
      setDelay(isLive && worst > LONGEST_LIVE_DELAY_MS ? worst : 0);
    }
    const timer = setInterval(beat, BEAT_MS);
    document.addEventListener("visibilitychange", beat);
    watchers.add(watch);
    beat();
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", beat);
      watchers.delete(watch);
    };
  }, [isLive]);
  // A layout effect runs before the queries of a newly shown service subscribe, so they do not load twice.
  useLayoutEffect(() => {
    if (isLive) announce("upload");
  }, [isLive, uploads]);
  return delayMs;
}

/** 502 to 504 are also what a proxy says while the server is away. */
function endingOf(error: unknown): Ending {
  if (!(error instanceof Refusal) || [429, 502, 503, 504].includes(error.status)) return "away";
  return error.status >= 500 ? "fault" : "refusal";
}

/** With null it asks nothing, and has no data. */
export function useQuery<T>(request: ApiRequest<T> | null): Query<T> {
  const { url = "", schema, polled = false, isOccasional = false } = request ?? {};
  const [result, setResult] = useState<{ url: string } & Omit<Query<T>, "stale">>({ url });

  useEffect(() => {
    if (!schema) return setResult((last) => (last.url ? { url } : last));
    const wanted = { url, schema };
    let running = new AbortController();
    const schedule = new Schedule(polled, isOccasional);

    async function load() {
      running.abort();
      const { signal } = (running = new AbortController());
      schedule.begin(performance.now());
      const { ending, ...outcome } = await send(wanted, signal).then(
        (data) => ({ ending: "answer" as const, data }),
        (error: unknown) => ({
          ending: endingOf(error),
          error: error instanceof Error ? error.message : String(error),
          isMissing: error instanceof NotFound,
        }),
      );
      if (signal.aborted) return;
      schedule.end(performance.now(), ending);
      setResult((last) => ({ url, data: last.url === url ? last.data : undefined, ...outcome }));
      tellWatchers();
    }

    void load();
    queries.set(schedule, () => void load());
    return () => {
      queries.delete(schedule);
      running.abort();
    };
  }, [url, schema, polled, isOccasional]);

  if (!request) return { stale: false };
  const stale = result.url !== url;
  return {
    data: result.data,
    error: stale ? undefined : result.error,
    isMissing: !stale && result.isMissing,
    stale,
  };
}
