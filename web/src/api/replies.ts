/** The parts of the server's replies that the page reads. schema/openapi.yaml gives their meanings. */
import * as v from "valibot";

const number = v.number();
const text = v.string();
/** Null for a frame that is not counted. */
const calls = v.nullable(number);
/** An agent stopped counting for a while, so the true count may be higher. */
const partial = v.boolean();
const named = { name: text, short_name: text };
const aggregation = v.picklist(["sum", "average", "latest"]);
export type Aggregation = v.InferOutput<typeof aggregation>;
const selected = { metric: text, unit: text, total: number, partial };

export const errorReply = v.object({ error: v.object({ message: text }) });

const service = v.object({
  name: text,
  default_metric: text,
  metrics: v.array(v.object({ name: text })),
  from_ms: number,
  until_ms: number,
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

const flameColumns = v.object({
  ...selected,
  functions: v.object({ name: v.array(text), short_name: v.array(text), module: v.array(text) }),
  nodes: v.object({
    parent: v.array(number),
    function: v.array(number),
    self: v.array(number),
    total: v.array(number),
    calls: v.array(calls),
    partial: v.array(partial),
    counted_total: v.array(calls),
    inlined: v.array(v.boolean()),
  }),
  pruned: number,
});
export type FlameReply = v.InferOutput<typeof flameColumns>;

/** What walking the tree relies on to end: whole columns, and parents before their children. */
function isTree({ functions, nodes }: FlameReply): boolean {
  const even = (table: Record<string, unknown[]>) =>
    new Set(Object.values(table).map((column) => column.length)).size === 1;
  return (
    even(functions) &&
    even(nodes) &&
    nodes.parent.every((parent, node) => (node === 0 ? parent === -1 : parent >= 0 && parent < node)) &&
    nodes.function.every((fn, node) => node === 0 || fn in functions.name)
  );
}
export const flameReply = v.pipe(flameColumns, v.check(isTree, "its nodes do not form a tree"));

const functionRow = v.object({
  ...named,
  module: text,
  self: number,
  total: number,
  calls,
  partial,
  counted_total: calls,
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

const neighbour = v.object({ ...named, total: number, calls, partial, inlined: v.boolean() });
export type Neighbour = v.InferOutput<typeof neighbour>;

export const functionReply = v.object({
  ...selected,
  function: functionRow,
  callers: v.array(neighbour),
  callees: v.array(neighbour),
  lines: v.array(v.object({ file: v.nullable(text), line: v.nullable(number), self: number, total: number })),
  without_dwarf: v.nullable(v.object({ path: text, build_id: text })),
});
export type FunctionReply = v.InferOutput<typeof functionReply>;

export const timelineReply = v.object({
  ...selected,
  aggregation,
  step_ms: number,
  from_ms: number,
  until_ms: number,
  series: v.array(v.object({ points: v.array(v.tuple([number, number])) })),
});
export type TimelineReply = v.InferOutput<typeof timelineReply>;

export const latencyReply = v.object({
  calls,
  partial,
  timed: number,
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
  top: v.array(v.object({ value: text, short_name: v.optional(text), count: number, error: number })),
};
const valueSite = v.object({
  ...spread,
  name: text,
  kind: text,
  location: v.nullable(v.object({ ...named, file: v.nullable(text), line: v.nullable(number) })),
  buckets: v.array(v.object({ from: v.nullable(v.pipe(text, v.digits())), count: number })),
  functions: v.array(v.object(named)),
  callers: v.array(v.object({ ...named, ...spread, partial })),
});
export type ValueSite = v.InferOutput<typeof valueSite>;
export const valuesReply = v.object({ sites: v.array(valueSite), site_count: number, partial });
export type ValuesReply = v.InferOutput<typeof valuesReply>;

export const overheadReply = v.object({
  cpu_ns: number,
  overhead_ns: number,
  calls: number,
  partial,
  advice: v.array(
    v.object({ flag: text, saving_ns: number, function_count: number, functions: v.array(v.object(named)) }),
  ),
});
