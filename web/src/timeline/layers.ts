/** A timeline's series as the chart stacks them. */
import type { Interval, TimelineReply } from "#replies";
import { groupsOf, REST_COLOUR, type Series } from "./groups";

export interface Layer {
  name: string;
  /** A token of the theme. */
  colour: string;
  /** By the start of each step. A step that is cut short is made whole. */
  points: Map<number, number>;
  /** The part of that which is in no total. */
  missing: Map<number, number>;
  /** Likewise, if the layer is one series of estimates. Intervals do not add up. */
  intervals?: Map<number, Interval>;
}

/** The last uploads of a range run on into steps that are not drawn. */
function sumByStep({ until_ms }: TimelineReply, lists: readonly Series["points"][]): Map<number, number> {
  const sums = new Map<number, number>();
  for (const points of lists)
    for (const [ms, value] of points) if (ms < until_ms) sums.set(ms, (sums.get(ms) ?? 0) + value);
  return sums;
}

/** The height of each bar, with all series together. */
export function wholeBars(timeline: TimelineReply): Map<number, number> {
  return sumByStep(
    timeline,
    timeline.series.flatMap(({ points, missing }) => [points, missing ?? []]),
  );
}

function intervalsOf({ points, intervals = [] }: Series): Map<number, Interval> {
  return new Map(intervals.map((interval, i) => [points[i]?.[0] ?? NaN, interval]));
}

export function oneLayer(timeline: TimelineReply, name: string, colour: string): Layer {
  const [only, another] = timeline.series;
  const missing = sumByStep(
    timeline,
    timeline.series.map((each) => each.missing ?? []),
  );
  const layer = { name, colour, points: wholeBars(timeline), missing };
  return only?.intervals && !another ? { ...layer, intervals: intervalsOf(only) } : layer;
}

export function layersOf(timeline: TimelineReply): Layer[] {
  if (Object.keys(timeline.series[0]?.labels ?? {}).length === 0) return [oneLayer(timeline, "", "bar")];
  const groups = groupsOf(timeline);
  const rest = groups.filter(({ colour }) => colour === REST_COLOUR).map(({ series }) => series);
  const layers = groups
    .filter(({ colour }) => colour !== REST_COLOUR)
    .map(({ series, name, colour }) => oneLayer({ ...timeline, series: [series] }, name, colour));
  return rest.length
    ? [...layers, oneLayer({ ...timeline, series: rest }, `${rest.length} more`, REST_COLOUR)]
    : layers;
}

/** The starts of the steps that have data, and for each layer the height of its top in each. */
export function stack(layers: readonly Layer[]): [number[], ...number[][]] {
  const starts = [...new Set(layers.flatMap(({ points }) => [...points.keys()]))].sort((a, b) => a - b);
  let tops = starts.map(() => 0);
  return [
    starts,
    ...layers.map(({ points }) => (tops = tops.map((top, i) => top + (points.get(starts[i]!) ?? 0)))),
  ];
}
