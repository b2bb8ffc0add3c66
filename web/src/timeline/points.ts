import type { TimelineReply } from "#replies";
import type { Span } from "../state/range";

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

/** The least number from `max` up that is round in the unit that it will be shown in. */
export function axisTop(max: number, unit: string): number {
  if (!(max > 0)) return 1;
  if (unit === "bytes") return 2 ** Math.ceil(Math.log2(max));
  const base = unit === "ns" ? ([86_400e9, 3600e9, 60e9].find((size) => size <= max) ?? 1) : 1;
  const power = base * 10 ** Math.floor(Math.log10(max / base));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= max) ?? 10);
}
