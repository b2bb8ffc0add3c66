import type { TimelineReply } from "#replies";
import { formatDuration, formatValue } from "../format";
import { describeSpan } from "../state/range";
import { wholeBars } from "../timeline/layers";
import { drawnRange } from "../timeline/points";

const peakOf = (timeline: TimelineReply) => Math.max(0, ...[...wholeBars(timeline).values()].map(Math.abs));

export function describePeak(timeline: TimelineReply): string {
  return `Up to ${formatValue(peakOf(timeline), timeline.unit)} in a bar of ${formatDuration(timeline.step_ms * 1e6)}`;
}

/** A timeline as small bars, with a line at each of the `marks`. */
export function Sparkline({ timeline, marks = [] }: { timeline: TimelineReply; marks?: readonly number[] }) {
  const [from, until] = drawnRange(timeline);
  const steps = (until - from) / timeline.step_ms;
  const points = [...wholeBars(timeline)];
  const peak = peakOf(timeline);
  const x = (ms: number) => (ms - from) / timeline.step_ms;
  const bars = points.map(([ms, value]) => `M${x(ms)} 1h.85v${-Math.abs(value) / (peak || 1)}h-.85z`);
  const label = `${timeline.metric}, ${describeSpan(timeline)}. ${describePeak(timeline)}`;
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${Math.max(steps, 30)} 1`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      <title>{label}</title>
      <path d={bars.join("")} />
      <path class="marks" d={marks.map((ms) => `M${x(ms)} 0v1`).join("")} />
    </svg>
  );
}
