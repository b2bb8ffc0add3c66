/** The series of a timeline that is grouped by a label, with their totals and colours. */
import type { TimelineReply } from "#replies";

/** The theme has this many colours for series, and one for the rest. */
const MAX_COLOURS = 6;
export const REST_COLOUR = "flame-neutral";

export type Series = TimelineReply["series"][number];

export interface Group {
  series: Series;
  /** The label's value, and the same for reading. */
  value: string;
  name: string;
  /** Its part of the timeline's total. */
  total: number;
  /** A token of the theme. */
  colour: string;
}

function totalsOf({ series, aggregation, total }: TimelineReply): number[] {
  if (aggregation === "latest") return series.map(({ points }) => points.at(-1)?.[1] ?? 0);
  const sums = series.map(({ points }) => points.reduce((sum, [, value]) => sum + value, 0));
  const all = sums.reduce((sum, own) => sum + own, 0);
  return aggregation === "average" && all !== 0 ? sums.map((own) => (own / all) * total) : sums;
}

/** In the server's order, by name, so that the largest keep their colours as they grow and shrink. */
export function groupsOf(timeline: TimelineReply): Group[] {
  const totals = totalsOf(timeline);
  const largest = new Set([...totals.keys()].sort((a, b) => totals[b]! - totals[a]!).slice(0, MAX_COLOURS));
  let coloured = 0;
  return timeline.series.map((series, i) => {
    const value = Object.values(series.labels).join(", ");
    const colour = largest.has(i) ? `series-${coloured++}` : REST_COLOUR;
    return { series, value, name: value || "(none)", total: totals[i]!, colour };
  });
}
