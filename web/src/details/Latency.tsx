import type { LatencyReply } from "#replies";
import { formatCount, formatDuration, formatRoughly, plural } from "../format";
import { latencyBins } from "./bins";
import { Histogram } from "./Histogram";

function outOf({ calls, partial, timed, calls_estimate: estimate }: LatencyReply): string {
  if (estimate !== undefined) return `, out of about ${formatRoughly(estimate)}`;
  return calls !== null && calls > timed ? `, out of ${partial ? "at least " : ""}${formatCount(calls)}` : "";
}

/** `hasRun` says that the function has samples, so that a lack of calls means that they are not counted. */
export function Latency({ latency, hasRun }: { latency: LatencyReply; hasRun: boolean }) {
  const { calls, partial, timed, buckets, p50_ns: p50, p90_ns: p90, p99_ns: p99, max_ns: max } = latency;
  const lost =
    latency.lost_timings > 0 &&
    ` Agents lost ${plural(latency.lost_timings, "timing")} for lack of memory, perhaps this function's.`;
  if (p50 === null || p90 === null || p99 === null || max === null || buckets.length === 0)
    return (
      <p class="note">
        {calls === null && hasRun && !partial
          ? "Only counted functions and scopes are timed, and not where they are inlined."
          : "No timed call ended in this selection."}
        {calls !== null && lost}
      </p>
    );

  const { bins, indexOf } = latencyBins(buckets);
  const marks = Object.entries({ p50, p90, p99 }).map(([text, ns]) => ({ text, bin: indexOf(ns) }));
  return (
    <>
      <dl class="figures in-a-row">
        {Object.entries({ p50, p90, p99, max }).map(([name, ns]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{formatDuration(ns)}</dd>
          </div>
        ))}
      </dl>
      <Histogram label="Calls by elapsed time" bins={bins} marks={marks} />
      <p class="note">
        Elapsed time of {plural(timed, "timed call")}
        {outOf(latency)}.{lost}
      </p>
    </>
  );
}
