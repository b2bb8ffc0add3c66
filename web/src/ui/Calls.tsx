/** How a count of calls is shown: exact, a lower bound, an estimate, or unknown. */
import type { FunctionRow } from "#replies";
import { formatCount, formatExact, formatInterval, formatMargin, formatRoughly, shellWord } from "../format";

export type Count = Pick<FunctionRow, "calls" | "partial" | "calls_estimate" | "calls_low" | "calls_high">;

const PARTIAL = "Some of these calls were not counted: for a part of the time, or in some of the processes";
const HOW_TO_COUNT = "To count its calls, give emberline run or attach --count NAME, or --count auto";

export function Unknown() {
  return (
    <span class="unknown" title={HOW_TO_COUNT}>
      unknown
    </span>
  );
}

/** Markers have no module, and nor do the frames of folded text. Those in brackets are the kernel's. */
export function lacksCount({
  calls,
  module,
  inlined,
}: Pick<FunctionRow, "calls" | "module" | "inlined">): boolean {
  return calls === null && /^[^[]/.test(module) && !inlined;
}

/** For a function whose count is unknown, or with none for a service that counts nothing. */
export function HowToCount({ name, canProbe = false }: { name?: string; canProbe?: boolean }) {
  const probing = `${name ? "" : "select a function and "}press Count, or `;
  return (
    <p class="note how-to-count">
      To count and time {name ? "its " : ""}calls, {canProbe && probing}give <code>emberline run</code> or{" "}
      <code>attach</code> <code class="option">--count {name ? shellWord(name) : "NAME"}</code>, or{" "}
      <code>--count auto</code>. It needs no rebuild.
    </p>
  );
}

/** Goes under counts by caller, where any function's are partial or patched. */
export function UncountedNote() {
  return (
    <p class="note">A caller's count includes what was done through functions that were not being counted.</p>
  );
}

/** Goes before a partial count. */
export function AtLeast() {
  return (
    <abbr class="at-least" title={PARTIAL}>
      ≥{" "}
    </abbr>
  );
}

export function Roughly() {
  return <span class="roughly">≈</span>;
}

function estimateOf({ calls, calls_estimate: value, calls_low: low, calls_high: high }: Count) {
  if (calls === null || value === undefined || low === undefined || high === undefined) return null;
  return {
    figure: (
      <>
        <Roughly />
        {formatRoughly(value)} <small>{formatMargin(value, high)}</small>
      </>
    ),
    interval: formatInterval([low, high], "count"),
    counted: formatCount(calls),
  };
}

/** For a table. */
export function Calls({ of }: { of: Count }) {
  if (of.calls === null) return <Unknown />;
  const estimate = estimateOf(of);
  if (estimate)
    return (
      <span
        title={`Estimated, from ${estimate.counted} that were counted. 95% interval: ${estimate.interval}`}
      >
        {estimate.figure}
      </span>
    );
  return (
    <span title={formatExact(of.calls)}>
      {of.partial && <AtLeast />}
      {formatCount(of.calls)}
    </span>
  );
}

/** With every digit, or with the interval. */
export function CallsInFull({ of }: { of: Count }) {
  if (of.calls === null) return <Unknown />;
  const estimate = estimateOf(of);
  if (estimate)
    return (
      <>
        {estimate.figure}
        <small class="interval">95% CI {estimate.interval}</small>
        <small class="interval">{estimate.counted} were counted</small>
      </>
    );
  return (
    <>
      {of.partial && <AtLeast />}
      {formatExact(of.calls)}
      {of.partial && <small title={PARTIAL}>partial</small>}
    </>
  );
}
