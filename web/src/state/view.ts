/** Everything that decides what the page shows, and its spelling in the URL. */
import type { Service } from "../api/replies";

export const SORTS = ["self", "total", "calls"] as const;
export type Sort = (typeof SORTS)[number];

/** The table's rows at first, and the most that it grows to: past that, search finds a function. */
export const FIRST_ROWS = 100;
export const MAX_ROWS = 2000;

/** An empty string leaves a choice open. The first five fields mean what they do in the API. */
export interface View {
  service: string;
  metric: string;
  from: string;
  until: string;
  match: string;
  /** The selected function's full name. */
  function: string;
  /** The `pathId` of the frame that fills the flame graph's width. */
  zoom: string;
  search: string;
  sort: Sort;
  rows: number;
  paused: boolean;
  /** The flame graph has the room of the timeline and the table too. */
  expanded: boolean;
}

/** "?a=1&b=2" without the empty parameters; "" if that leaves none. */
export function toQuery(parameters: Record<string, string>): string {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query && `?${query}`;
}

export function parseView(query: string): View {
  const parameters = new URLSearchParams(query);
  const get = (name: keyof View) => parameters.get(name) ?? "";
  const rows = Number.parseInt(get("rows"), 10);
  return {
    service: get("service"),
    metric: get("metric"),
    from: get("from"),
    until: get("until"),
    match: get("match"),
    function: get("function"),
    zoom: get("zoom"),
    search: get("search"),
    sort: SORTS.find((sort) => sort === get("sort")) ?? "self",
    rows: rows > 0 ? Math.min(rows, MAX_ROWS) : FIRST_ROWS,
    paused: get("paused") === "1",
    expanded: get("expanded") === "1",
  };
}

/** A relative URL for the view, without what is at its default. */
export function viewUrl({ sort, rows, paused, expanded, ...texts }: View): string {
  const query = toQuery({
    ...texts,
    sort: sort === "self" ? "" : sort,
    rows: rows === FIRST_ROWS ? "" : String(rows),
    paused: paused ? "1" : "",
    expanded: expanded ? "1" : "",
  });
  return query || "?";
}

const HOUR_MS = 3_600_000;

/**
 * Completes a view that names no service with the one that reported last. Unless the view has a range,
 * it shows all the data, or the last hour of a running service with a longer history than that.
 */
export function openingView(view: View, services: readonly Service[], nowMs: number): Partial<View> | null {
  const [latest] = [...services].sort((a, b) => b.until_ms - a.until_ms);
  if (!latest) return null;
  const longRunning = latest.from_ms < nowMs - HOUR_MS && latest.until_ms > nowMs - HOUR_MS / 4;
  return {
    service: latest.name,
    ...(longRunning && !view.from && !view.until && { from: "now-1h", until: "now" }),
  };
}

/** Moves to another service. The range stays, and so does the metric if that service has it. */
export function serviceView(view: View, service: Service): Partial<View> {
  const metric = service.metrics.some(({ name }) => name === view.metric) ? view.metric : "";
  return { service: service.name, metric, match: "", function: "", zoom: "", search: "", rows: FIRST_ROWS };
}

/** The item after `current`, wrapping round. */
export function nextOf<T>(items: readonly T[], current: T): T | undefined {
  return items[(items.indexOf(current) + 1) % items.length];
}
