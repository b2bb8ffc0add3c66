/** Everything that decides what the page shows, and how the URL encodes it. */
import type { Service } from "#replies";
import { withLabel } from "./matchers";
import { ALL_DATA, resolveBound, spanToRange } from "./range";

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
  /** With any of the first four, the page compares. They too are as in the API. */
  base_service: string;
  base_match: string;
  base_from: string;
  base_until: string;
  per: string;
  basis: string;
  /** The label that the timeline is grouped by. */
  by: string;
  /** A grouped timeline is of the selected function alone. */
  split: boolean;
  /** The selected function's full name. */
  function: string;
  /** The id of the frame that fills the flame graph's width. */
  zoom: string;
  search: string;
  sort: Sort;
  rows: number;
  paused: boolean;
  invert: boolean;
  fold: boolean;
  /** The list of services, even if there is only one. */
  overview: boolean;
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
    base_service: get("base_service"),
    base_match: get("base_match"),
    base_from: get("base_from"),
    base_until: get("base_until"),
    per: get("per"),
    basis: get("basis"),
    by: get("by"),
    split: get("split") === "1",
    function: get("function"),
    zoom: get("zoom"),
    search: get("search"),
    sort: SORTS.find((sort) => sort === get("sort")) ?? "self",
    rows: rows > 0 ? Math.min(rows, MAX_ROWS) : FIRST_ROWS,
    paused: get("paused") === "1",
    invert: get("invert") === "1",
    fold: get("fold") === "1",
    overview: get("overview") === "1",
    expanded: get("expanded") === "1",
  };
}

const DEFAULTS = parseView("");

/** A relative URL for the view, without what is at its default. */
export function viewUrl(view: View): string {
  const format = (value: string | number | boolean) => (value === true ? "1" : String(value));
  const changed = Object.entries(view).filter(([name, value]) => value !== DEFAULTS[name as keyof View]);
  return (
    toQuery(Object.fromEntries(changed.map(([name, value]) => [name, format(value as View[keyof View])]))) ||
    "?"
  );
}

const HOUR_MS = 3_600_000;

/** All of a service's data, or the last hour of a running one with a longer history than that. */
export function openingView(service: Service, nowMs: number): Partial<View> {
  const fillsTheHour = service.until_ms > nowMs - HOUR_MS / 4 && service.interval_ms < HOUR_MS / 4;
  const longRunning = service.from_ms < nowMs - HOUR_MS && fillsTheHour;
  return { service: service.name, ...(longRunning && { from: "now-1h", until: "now" }) };
}

export const NO_BASE = {
  base_service: "",
  base_match: "",
  base_from: "",
  base_until: "",
  per: "",
  basis: "",
};

export function isComparing({ base_service, base_match, base_from, base_until }: View): boolean {
  return Boolean(base_service || base_match || base_from || base_until);
}

/** The base as a selection of its own. It has the view's service, labels and range, unless it is given others. */
export function baseOf(view: View): View {
  const range = view.base_from || view.base_until ? { from: view.base_from, until: view.base_until } : {};
  return {
    ...view,
    ...NO_BASE,
    ...range,
    service: view.base_service || view.service,
    match: view.base_match || view.match,
  };
}

export function swapSides(view: View): Partial<View> {
  const { service, match, from, until } = baseOf(view);
  const base_service = view.base_service && view.service;
  const hasRange = from !== view.from || until !== view.until;
  // Left empty, these would stand for the other side's and not for everything.
  const base_match = match === view.match ? "" : view.match || "{}";
  const base_from = hasRange ? view.from || (view.until ? "" : "0") : "";
  return {
    service,
    match,
    from,
    until,
    base_service,
    base_match,
    base_from,
    base_until: hasRange ? view.until : "",
  };
}

/** Whether the range has some of the service's time in it. One much shorter than its interval seldom does. */
function hasDataIn({ from, until }: View, service: Service, nowMs: number): boolean {
  const fromMs = from ? resolveBound(from, nowMs) : 0;
  const untilMs = until ? resolveBound(until, nowMs) : Infinity;
  const shortestMs = Math.max(1000, service.interval_ms / 2);
  return untilMs - fromMs >= shortestMs && fromMs < service.until_ms && untilMs > service.from_ms;
}

/** Moves to another service. The range and the metric stay, if that service has data for them. */
export function serviceView(view: View, service: Service, nowMs: number): Partial<View> {
  const metric = service.metrics.some(({ name }) => name === view.metric) ? view.metric : "";
  return {
    ...NO_BASE,
    ...(!hasDataIn(view, service, nowMs) && { ...ALL_DATA, ...openingView(service, nowMs) }),
    service: service.name,
    metric,
    by: "",
    match: "",
    function: "",
    zoom: "",
    search: "",
    rows: FIRST_ROWS,
  };
}

/** Takes the base from that service, and all of its time if the base's range has none of its data. */
export function baseServiceView(view: View, service: Service, nowMs: number): Partial<View> {
  const { from, until } = hasDataIn(baseOf(view), service, nowMs) ? baseOf(view) : spanToRange(service);
  return {
    base_service: service.name === view.service ? "" : service.name,
    base_from: from,
    base_until: until,
  };
}

/** The item after `current`, wrapping round. */
export function nextOf<T>(items: readonly T[], current: T): T | undefined {
  return items[(items.indexOf(current) + 1) % items.length];
}

/** Compares one value of a label with all its others. */
export function againstRest(view: View, key: string, value: string): View {
  const base_match = withLabel(view.match, key, value, "!=");
  return { ...view, ...NO_BASE, match: withLabel(view.match, key, value), base_match, zoom: "" };
}

export const describeAgainstRest = (name: string) => `Compare ${name} with the rest`;

/** Whether a metric is on the paths of counted calls. */
export function isCount(metric: string): boolean {
  return ["calls", "unwinds", "missed_calls"].includes(metric);
}
