import type { TimelineReply } from "../api/replies";
import type { Span } from "../state/range";

/** [start of the step, value]. The page does not group by label, so there is at most one series. */
export function pointsOf(timeline: TimelineReply): [number, number][] {
  return timeline.series[0]?.points ?? [];
}

/** Widens a dragged span to the bars that it touches, so that the selection adds up to those bars. */
export function wholeSteps({ step_ms }: TimelineReply, { from_ms, until_ms }: Span): Span {
  const first = Math.floor(from_ms / step_ms);
  const end = Math.max(first + 1, Math.ceil(until_ms / step_ms));
  return { from_ms: first * step_ms, until_ms: end * step_ms };
}

/** The range may begin or end within a step, or be shorter than one; its bars are drawn whole. */
export function drawnRange(timeline: TimelineReply): [number, number] {
  const { from_ms, until_ms } = wholeSteps(timeline, timeline);
  return [from_ms, until_ms];
}

/** The step that holds an instant, and its value: null where nothing was uploaded, which is not 0. */
export function stepAt(timeline: TimelineReply, unixMs: number): Span & { value: number | null } {
  const step = wholeSteps(timeline, { from_ms: unixMs, until_ms: unixMs });
  const point = pointsOf(timeline).find(([start]) => start === step.from_ms);
  return { ...step, value: point?.[1] ?? null };
}

/** The least number from `max` up that is round in the unit that it will be shown in. */
export function axisTop(max: number, unit: string): number {
  if (!(max > 0)) return 1;
  if (unit === "bytes") return 2 ** Math.ceil(Math.log2(max));
  const base = unit === "ns" ? ([86_400e9, 3600e9, 60e9].find((size) => size <= max) ?? 1) : 1;
  const power = base * 10 ** Math.floor(Math.log10(max / base));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= max) ?? 10);
}
