/** The parts of the server's replies that the page reads. schema/openapi.yaml gives their meanings. */
import * as v from "valibot";

const number = v.number();
const text = v.string();
/** Null for a frame that is not counted. */
const calls = v.nullable(number);
/** An agent stopped counting for a while, so the true count may be higher. */
const partial = v.boolean();
/** Only a function with overloads has a display name. */
const named = { name: text, short_name: text, display_name: v.optional(text) };
const aggregation = v.picklist(["sum", "average", "latest"]);
export type Aggregation = v.InferOutput<typeof aggregation>;
const interval = v.nullable(v.tuple([number, number]));
export type Interval = v.InferOutput<typeof interval>;
/** Only a metric that is estimated has intervals. */
const totalled = { total: number, total_interval: v.optional(interval) };
const intervals = v.exactOptional(v.array(interval));
const selected = { metric: text, unit: text, ...totalled, partial };

export const errorReply = v.object({ error: v.object({ message: text }) });

const service = v.object({
  name: text,
  default_metric: text,
  metrics: v.array(v.object({ name: text })),
  from_ms: number,
  until_ms: number,
  interval_ms: number,
  live_until_ms: number,
  damaged: v.boolean(),
  uploads: number,
  health: v.object({
    truncated_calls: number,
    lost_timings: number,
    lost_values: number,
    lost_uploads: number,
  }),
});
export const servicesReply = v.object({ services: v.array(service) });
export type Service = v.InferOutput<typeof service>;

const pair = v.object({ base: number, current: number });
export type Pair = v.InferOutput<typeof pair>;

const side = v.object({ uploads: number, total: number });
const compared = {
  metric: text,
  unit: text,
  partial,
  basis: v.picklist(["process_second", "run", "process", "upload", "call"]),
  per: v.nullable(text),
  caveats: v.array(text),
  base: side,
  current: side,
};

const numbers = v.array(number);
const drawn = {
  functions: v.object({
    name: v.array(text),
    short_name: v.array(text),
    display_name: v.array(v.nullable(text)),
    module: v.array(text),
  }),
  pruned: number,
  pruned_callees: v.object({ node: numbers, count: numbers, size: numbers, matched: numbers }),
  callee_count: v.optional(number),
  matches: v.optional(v.object({ count: number, id: v.array(text), node: numbers })),
};
const shape = {
  parent: numbers,
  function: numbers,
  id: v.array(text),
  inlined: v.array(v.boolean()),
  self: numbers,
  total: numbers,
};
const flameColumns = v.object({
  ...selected,
  ...drawn,
  nodes: v.object({
    ...shape,
    calls: v.array(calls),
    partial: v.array(partial),
    counted_total: v.array(calls),
    self_interval: intervals,
    total_interval: intervals,
  }),
});
const differenceColumns = v.object({
  ...compared,
  ...drawn,
  nodes: v.object({ ...shape, base_self: numbers, base_total: numbers }),
});
type DifferenceColumns = v.InferOutput<typeof differenceColumns>;

/** In a differential tree, `nodes` has both sides added together, since that is what is laid out. */
export type FlameReply = v.InferOutput<typeof flameColumns> & { sides?: DifferenceColumns["nodes"] };

function addSides({ nodes, ...rest }: DifferenceColumns): FlameReply {
  const self = nodes.self.map((value, node) => value + nodes.base_self[node]!);
  const total = nodes.total.map((value, node) => value + nodes.base_total[node]!);
  return {
    ...rest,
    total: total[0] ?? 0,
    nodes: { ...nodes, self, total, calls: [], partial: [], counted_total: [] },
    sides: nodes,
  };
}

/** What walking the tree relies on to end: whole columns, and parents before their children. */
function isTree({ functions, nodes, pruned_callees }: FlameReply | DifferenceColumns): boolean {
  const even = (table: Record<string, unknown[]>) =>
    new Set(Object.values(table).map((column) => column.length)).size === 1;
  return (
    even(functions) &&
    even(nodes) &&
    even(pruned_callees) &&
    nodes.parent.every((parent, node) => (node === 0 ? parent === -1 : parent >= 0 && parent < node)) &&
    nodes.function.every((fn, node) => node === 0 || fn in functions.name)
  );
}
const NO_TREE = "its nodes do not form a tree";
export const flameReply = v.pipe(
  flameColumns,
  v.check((reply) => isTree(reply), NO_TREE),
);
export const differenceReply = v.pipe(
  differenceColumns,
  v.check((reply) => isTree(reply), NO_TREE),
  v.transform(addSides),
);

const change = v.object({
  ...named,
  origin: text,
  replaces: v.nullable(text),
  measure: v.picklist(["cost", "per_call", "self"]),
  leads: v.boolean(),
  cause: v.picklist(["more_calls", "fewer_calls", "slower", "faster", "new", "gone", "unknown"]),
  significant: v.boolean(),
  p: number,
  partial,
  cost: pair,
  self: pair,
  explained: number,
  steady: v.boolean(),
  during: v.nullable(
    v.object({ side: v.picklist(["base", "current"]), from_ms: number, until_ms: number, cost: number }),
  ),
  split: v.nullable(v.object({ calls: pair, per_call: pair, from_calls: number, from_per_call: number })),
  callers: v.array(text),
});
export type Change = v.InferOutput<typeof change>;

export const compareReply = v.object({
  ...compared,
  outcome: v.picklist(["changed", "unchanged", "undecided"]),
  summary: text,
  note: v.nullable(text),
  changes: v.array(change),
  latencies: v.array(v.object({ ...named, mean_ns: pair })),
  values: v.array(
    v.object({ name: text, function: v.nullable(text), value: text, and_above: v.boolean(), share: pair }),
  ),
});
export type CompareReply = v.InferOutput<typeof compareReply>;

export const keysReply = v.pipe(
  v.object({ labels: v.array(text) }),
  v.transform(({ labels }) => labels),
);
export const labelValuesReply = v.pipe(
  v.object({ values: v.array(text) }),
  v.transform(({ values }) => values),
);

export const receiptReply = v.object({
  url: text,
  service: text,
  metrics: v.array(text),
  duplicate: v.boolean(),
  warnings: v.array(text),
});
export type Receipt = v.InferOutput<typeof receiptReply>;

const functionRow = v.object({
  ...named,
  module: text,
  self: number,
  self_interval: v.optional(interval),
  ...totalled,
  calls,
  partial,
  counted_total: calls,
  outermost_calls: calls,
  inlined: v.boolean(),
});
export type FunctionRow = v.InferOutput<typeof functionRow>;

export const topReply = v.object({
  ...selected,
  function_count: number,
  matched_total: number,
  functions: v.array(functionRow),
});
export type TopReply = v.InferOutput<typeof topReply>;

const neighbour = v.object({ ...named, ...totalled, calls, partial, inlined: v.boolean() });
export type Neighbour = v.InferOutput<typeof neighbour>;

export const functionReply = v.object({
  ...selected,
  has_uncounted: v.boolean(),
  function: functionRow,
  callers: v.array(neighbour),
  callees: v.array(neighbour),
  lines: v.array(v.object({ file: v.nullable(text), line: v.nullable(number), self: number, ...totalled })),
  without_dwarf: v.nullable(v.object({ path: text, build_id: text })),
});
export type FunctionReply = v.InferOutput<typeof functionReply>;

const points = v.array(v.tuple([number, number]));
export const timelineReply = v.object({
  ...selected,
  aggregation,
  step_ms: number,
  from_ms: number,
  until_ms: number,
  all_from_ms: number,
  all_until_ms: number,
  process_time: v.optional(v.array(v.object({ time_ms: number, process_ns: number, processes: number }))),
  series: v.array(
    v.object({ labels: v.record(text, text), points, missing: v.exactOptional(points), intervals }),
  ),
});
export type TimelineReply = v.InferOutput<typeof timelineReply>;

export const latencyReply = v.object({
  calls,
  partial,
  timed: number,
  lost_timings: number,
  p50_ns: v.nullable(number),
  p90_ns: v.nullable(number),
  p99_ns: v.nullable(number),
  max_ns: v.nullable(number),
  buckets: v.array(v.object({ from_ns: number, count: number })),
});
export type LatencyReply = v.InferOutput<typeof latencyReply>;

const spread = {
  count: number,
  floor: number,
  buckets: v.array(v.object({ from: v.nullable(v.pipe(text, v.digits())), count: number })),
  top: v.array(
    v.object({
      value: text,
      short_name: v.optional(text),
      display_name: v.optional(text),
      count: number,
      error: number,
    }),
  ),
};
const valueSite = v.object({
  ...spread,
  name: text,
  kind: text,
  operation: v.nullable(text),
  location: v.nullable(v.object({ ...named, file: v.nullable(text), line: v.nullable(number) })),
  has_other_callers: v.boolean(),
  functions: v.array(v.object(named)),
  callers: v.array(v.object({ ...named, ...spread, partial })),
});
export type ValueSite = v.InferOutput<typeof valueSite>;
export const valuesReply = v.object({
  sites: v.array(valueSite),
  site_count: number,
  sites_elsewhere: number,
  lost_values: number,
  partial,
  has_uncounted: v.boolean(),
});
export type ValuesReply = v.InferOutput<typeof valuesReply>;

const advice = v.object({
  flag: text,
  saving_ns: number,
  function_count: number,
  functions: v.array(v.object(named)),
});

export const overheadReply = v.object({
  cpu_ns: number,
  overhead_ns: number,
  calls: number,
  partial,
  advice: v.array(advice),
  by_attribute: v.optional(advice),
});
