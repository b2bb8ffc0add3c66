/** What the page asks the server, and the one place where an answer becomes typed data. */
import * as replies from "#replies";
import { RANGE_CALLEES, type Zoom } from "../flame/zoom";
import { isRelative, setClockBy } from "../state/range";
import { fetchWithToken } from "../state/token";
import { isComparing, toQuery, type View } from "../state/view";
import { decodeDifferentialTree, decodeTree, type FlameReply } from "./flamegraph";

/** More than a wide window can show. A zoom asks for as many again. */
const MAX_NODES = 8192;
const MAX_MARKED_SITES = 500;
const MAX_SITES = 20;
const MAX_COMPARED_SITES = 4;
const MAX_COMPARED_VALUES = 4;
const TIMEOUT_MS = 60_000;
export const UNREACHABLE = "The server cannot be reached.";

/** Checks the body of a reply, and throws an Error that says what is wrong with it. */
type Decoder<T> = (body: unknown) => T;

export interface ApiRequest<T> {
  /** Relative to the page, so that it works behind a reverse proxy's sub-path. */
  url: string;
  decoder: Decoder<T>;
  /** Sent again at every poll. Any other answer is taken to change only when an upload arrives. */
  polled: boolean;
  /** It is costly, and its answer changes slowly. See Schedule. */
  isLowPriority?: boolean;
}

function request<T>(
  endpoint: string,
  decoder: Decoder<T>,
  parameters: Record<string, string>,
): ApiRequest<T> {
  const { from = "", until = "", base_from = "", base_until = "" } = parameters;
  const polled = isRelative({ from, until }) || isRelative({ from: base_from, until: base_until });
  return { url: `api/v1/${endpoint}${toQuery(parameters)}`, decoder, polled };
}

const scope = ({ service, from, until, match }: View) => ({ service, from, until, match });
const selection = (view: View) => ({ ...scope(view), metric: view.metric });
function sides(view: View) {
  const { base_service, base_match, base_from, base_until, per, basis } = view;
  return { ...selection(view), base_service, base_match, base_from, base_until, per, basis };
}

const reshaped = ({ invert, fold, search }: View) => ({
  invert: invert ? "1" : "",
  fold: fold ? "1" : "",
  search,
});

function flamegraph(view: View, { path, skip }: Zoom = { path: "", skip: null }): ApiRequest<FlameReply> {
  const shape = {
    max_nodes: String(MAX_NODES),
    ...reshaped(view),
    zoom: path,
    ...(skip !== null && { skip_callees: String(skip), max_callees: String(RANGE_CALLEES) }),
  };
  return isComparing(view)
    ? request("compare/flamegraph", decodeDifferentialTree, { ...sides(view), ...shape })
    : request("flamegraph", decodeTree, { ...selection(view), ...shape });
}

const decodeKeys = (body: unknown) => replies.decodeLabels(body).labels;
const decodeLabelValues = (body: unknown) => replies.decodeLabelValues(body).values;
const decodeDeploys = (body: unknown) => replies.decodeDeploys(body).deploys;

export const api = {
  services: () => ({ ...request("services", replies.decodeServices, {}), polled: true }),
  /** What has these labels, at any time. */
  servicesMatching: ({ service, match }: View) =>
    request("services", replies.decodeServices, { service, match }),
  servicesIn: (view: View) => request("services", replies.decodeServices, scope(view)),
  /** The keys, or the values of one. */
  labels: (view: View, key: string | null): ApiRequest<string[]> =>
    key === null
      ? request("labels", decodeKeys, scope(view))
      : request(`labels/${key}`, decodeLabelValues, scope(view)),
  timeline: (view: View, more: { by?: string; function?: string; process_time?: string }) =>
    request("timeline", replies.decodeTimeline, { ...selection(view), ...more }),
  flamegraph,
  deploys: (where: Pick<View, "service" | "match" | "until">, limit: number) =>
    request("deploys", decodeDeploys, { ...where, limit: String(limit) }),
  compare: (view: View) => request("compare", replies.decodeComparison, sides(view)),
  compareValues: (view: View) =>
    request("compare/values", replies.decodeValueComparison, {
      ...sides({ ...view, per: "" }),
      function: view.function,
      max_sites: String(MAX_COMPARED_SITES),
      limit: String(MAX_COMPARED_VALUES),
    }),
  outliers: (view: View, by: string) => ({
    ...request("outliers", replies.decodeOutliers, { ...selection(view), by }),
    isLowPriority: true,
  }),
  top: (view: View) =>
    request("top", replies.decodeTop, {
      ...selection(view),
      sort: view.sort,
      limit: String(view.rows),
      search: view.search,
    }),
  function: (view: View) =>
    request("function", replies.decodeFunction, { ...selection(view), name: view.function }),
  latency: (view: View) =>
    request("latency", replies.decodeLatency, { ...scope(view), function: view.function }),
  values: (view: View) =>
    request("values", replies.decodeValues, {
      ...scope(view),
      function: view.function,
      max_sites: String(MAX_SITES),
    }),
  /** Enough of each site to say which functions have one. */
  sites: (view: View) =>
    request("values", replies.decodeValues, {
      ...scope(view),
      max_sites: String(MAX_MARKED_SITES),
      limit: "1",
    }),
  overhead: (view: View) => request("overhead", replies.decodeOverhead, scope(view)),
  probes: (service: string) => request("probes", replies.decodeProbes, { service }),
};

export const exportUrl = (view: View, format: string) =>
  `api/v1/export${toQuery({ ...selection(view), ...reshaped(view), format })}`;

/** An error status, or a reply that cannot be decoded. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** The server itself, not a proxy, says that what was asked for is not in the selection. */
export class NotFound extends ApiError {}

function apiError(status: number, body: unknown): ApiError {
  try {
    return new (status === 404 ? NotFound : ApiError)(replies.decodeError(body).error.message, status);
  } catch {
    return new ApiError(`The server answered HTTP ${status}.`, status);
  }
}

/** Throws an Error whose message is fit to show. */
export function decode<T>(decoder: Decoder<T>, status: number, body: unknown): T {
  if (status !== 200) throw apiError(status, body);
  try {
    return decoder(body);
  } catch (error) {
    throw new ApiError(`The server's reply was not understood: ${(error as Error).message}`, status);
  }
}

/** Rejects with an Error whose message is fit to show. */
export async function send<T>(
  { url, decoder }: Omit<ApiRequest<T>, "polled">,
  cancel: AbortSignal,
): Promise<T> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const fail = () => {
    throw new Error(timeout.aborted ? "The server took too long to answer." : UNREACHABLE);
  };
  const response = await fetchWithToken(url, AbortSignal.any([cancel, timeout])).catch(fail);
  setClockBy(response);
  // A proxy's error page is not JSON; its status still says what happened.
  const body: unknown = await response
    .json()
    .catch((error: unknown) => (error instanceof SyntaxError ? undefined : fail()));
  return decode(decoder, response.status, body);
}

/** The reply, under the name that the server gives it. Rejects as `send` does. */
export async function download(url: string): Promise<File> {
  const response = await fetchWithToken(url).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw apiError(response.status, await response.json().catch(() => undefined));
  const name = /filename="(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
  // With no type of its own, the file cannot be opened as a page of this origin.
  return new File([await response.blob()], name ?? "profile", { type: "application/octet-stream" });
}
