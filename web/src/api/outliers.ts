/** The parts of the reply of /outliers that the page reads. */
import * as v from "valibot";

const number = v.number();
const text = v.string();

const outlier = v.object({
  labels: v.record(text, text),
  kind: v.picklist(["hot", "cold", "stalled", "different"]),
  doubt: v.optional(text),
  value: number,
  usual: number,
  function: v.nullable(text),
  short_name: v.optional(text),
  display_name: v.exactOptional(text),
  function_value: v.nullable(number),
  function_usual: v.nullable(number),
  from_ms: number,
  until_ms: number,
  is_part: v.boolean(),
});
export type Outlier = v.InferOutput<typeof outlier>;

export const outliersReply = v.object({
  unit: text,
  basis: v.picklist(["process_second", "process", "upload"]),
  compared: number,
  summary: text,
  outliers: v.array(outlier),
  doubtful: v.array(outlier),
  stopped_count: number,
  stopped: v.array(v.object({ labels: v.record(text, text), until_ms: number })),
});
export type OutliersReply = v.InferOutput<typeof outliersReply>;
