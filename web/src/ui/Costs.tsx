/** How the cost of a frame or function is shown, wherever it appears. */
import type { FunctionRow, Interval } from "#replies";
import { useContext } from "preact/hooks";
import { formatCount, formatExact, formatPerCall, formatShare, formatValue, plural } from "../format";
import { CountsCalls } from "../state/useView";
import { Amount, IntervalNote } from "./Estimate";

export function Unknown() {
  return (
    <span class="unknown" title="Calls are counted only for instrumented functions and scopes">
      unknown
    </span>
  );
}

export function Inlined({ if: inlined }: { if: boolean }) {
  return inlined ? (
    <small class="inlined" title="The compiler put its code inside its caller's">
      inlined
    </small>
  ) : null;
}

const PARTIAL = "To keep to its overhead budget, the agent stopped counting some of these calls";

/** Goes under counts by caller, where any function's are partial. */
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

export function Calls({ of: { calls, partial } }: { of: Pick<FunctionRow, "calls" | "partial"> }) {
  if (calls === null) return <Unknown />;
  return (
    <span title={formatExact(calls)}>
      {partial && <AtLeast />}
      {formatCount(calls)}
    </span>
  );
}

/** A bar for `part` out of `whole`, and a paler one as far as `upTo` if that is where it may end. */
export function Meter({ part, upTo = part, whole }: { part: number; upTo?: number; whole: number }) {
  const width = (value: number) => `${whole === 0 ? 0 : 100 * Math.min(1, Math.abs(value / whole))}%`;
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: width(part) }} />
      {upTo > part && <span class="uncertain" style={{ width: width(upTo - part) }} />}
    </span>
  );
}

/** The time of its nested calls is part of that of the outermost, so only those have a mean. */
export function isRecursive(fn: Pick<FunctionRow, "calls" | "outermost_calls" | "counted_total">): boolean {
  return fn.counted_total !== null && fn.outermost_calls !== null && fn.outermost_calls < (fn.calls ?? 0);
}

interface Props {
  of: Omit<FunctionRow, "name" | "short_name" | "display_name" | "module" | "inlined">;
  /** The selection's total. */
  whole: number;
  unit: string;
}

export function Costs({ of, whole, unit }: Props) {
  const { self, total, calls, partial, counted_total: counted, outermost_calls: outermost } = of;
  const counting = useContext(CountsCalls);
  const amount = (value: number, interval: Interval | undefined) => (
    <dd>
      <Amount value={value} interval={interval} unit={unit} /> <small>{formatShare(value, whole)}</small>
      <IntervalNote interval={interval} unit={unit} />
    </dd>
  );
  return (
    <dl class="figures">
      <div>
        <dt>Total</dt>
        {amount(total, of.total_interval)}
      </div>
      <div>
        <dt>Self</dt>
        {amount(self, of.self_interval)}
      </div>
      {counting && (
        <div>
          <dt>Calls</dt>
          <dd>
            {partial && calls !== null && <AtLeast />}
            {calls === null ? <Unknown /> : formatExact(calls)}
            {partial && calls !== null && <small title={PARTIAL}>partial</small>}
          </dd>
        </div>
      )}
      {counting && unit === "ns" && (
        <div>
          <dt>{isRecursive(of) ? "Per outermost call" : "Per call"}</dt>
          <dd>
            {calls === null ? <Unknown /> : (formatPerCall(counted, outermost, unit) ?? "–")}
            {isRecursive(of) && (
              <small class="interval">{plural(outermost ?? 0, "call")} from outside it</small>
            )}
            {counted !== null && !!outermost && counted < total && (
              <small title="The rest was in copies that are inlined or only sampled, whose calls are not counted">
                of {formatValue(counted, unit)}
              </small>
            )}
          </dd>
        </div>
      )}
    </dl>
  );
}
