/** A figure of the heap is an estimate, and comes with an interval or null. Any other has `undefined`. */
import type { Interval } from "#replies";
import { formatInterval, formatValue } from "../format";

interface Props {
  interval: Interval | undefined;
  unit: string;
}

const NO_INTERVAL = "The uploads do not say how far off it may be";

/** Marked if it is an estimate. */
export function Amount({ value, interval, unit }: Props & { value: number }) {
  if (interval === undefined || value === 0) return <>{formatValue(value, unit)}</>;
  const uncertainty = interval ? `95% interval: ${formatInterval(interval, unit)}` : NO_INTERVAL;
  return (
    <span title={`Estimated from a sample of allocations. ${uncertainty}`}>
      <span class="roughly">≈</span>
      {formatValue(value, unit)}
    </span>
  );
}

export function IntervalNote({ interval, unit }: Props) {
  return interval ? <small class="interval"> (95% CI {formatInterval(interval, unit)})</small> : null;
}
