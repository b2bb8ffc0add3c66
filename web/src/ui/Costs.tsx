/** How the cost of a frame or function is shown, wherever it appears. */
import type { FunctionRow, Interval } from "#replies";
import { useContext } from "preact/hooks";
import { formatDuration, formatPerCall, formatShare, formatValue, plural } from "../format";
import { CountsCalls } from "../state/useView";
import { CallsInFull, Roughly, Unknown } from "./Calls";
import { Amount, IntervalNote } from "./Estimate";

export function Inlined({ if: inlined }: { if: boolean }) {
  return inlined ? (
    <small class="inlined" title="The compiler put its code inside its caller's">
      inlined
    </small>
  ) : null;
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

type Timed = Pick<FunctionRow, "calls" | "calls_estimate" | "outermost_calls" | "counted_total" | "per_call">;

/** The time of its nested calls is part of that of the outermost, so only those have a mean. */
export function isRecursive(fn: Timed): boolean {
  return (
    (fn.per_call ?? fn.counted_total) !== null &&
    fn.outermost_calls !== null &&
    fn.outermost_calls < (fn.calls ?? 0)
  );
}

/** The mean time of a call. The server gives that of a patched function, which may rest on an estimate. */
export function PerCall({ of, unit }: { of: Timed; unit: string }) {
  if (of.per_call === undefined)
    return <>{formatPerCall(of.counted_total, of.outermost_calls, unit) ?? "–"}</>;
  if (of.per_call === null) return <>–</>;
  return (
    <>
      {of.calls_estimate !== undefined && <Roughly />}
      {formatDuration(of.per_call)}
    </>
  );
}

interface Props {
  of: Omit<FunctionRow, "name" | "short_name" | "display_name" | "module" | "inlined">;
  /** The selection's total. */
  whole: number;
  unit: string;
  /** The times are those of one path, but the calls are all the function's. */
  allCallers?: boolean;
}

export function Costs({ of, whole, unit, allCallers = false }: Props) {
  const scope = allCallers && ", all callers";
  const { self, total, calls, counted_total: counted, outermost_calls: outermost } = of;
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
          <dt>Calls{scope}</dt>
          <dd>
            <CallsInFull of={of} />
          </dd>
        </div>
      )}
      {counting && unit === "ns" && (
        <div>
          <dt>
            {isRecursive(of) ? "Per outermost call" : "Per call"}
            {scope}
          </dt>
          <dd>
            {calls === null ? <Unknown /> : <PerCall of={of} unit={unit} />}
            {isRecursive(of) && !of.partial && (
              <small class="interval">{plural(outermost ?? 0, "call")} from outside it</small>
            )}
            {!allCallers && !!of.per_call && outermost === null && (
              <small class="interval">with recursive calls counted too</small>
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
