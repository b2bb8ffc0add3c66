/** A timeline's series as the chart stacks them. */
import type { Interval, TimelineReply } from "../api/replies";

/** The theme has this many colours for series, and one for the rest. */
const MAX_LAYERS = 6;

export interface Layer {
  name: string;
  /** A token of the theme. */
  colour: string;
  /** The label's value, if the layer is all of one. */
  value?: string;
  /** By the start of each step. */
  points: Map<number, number>;
  /** Likewise, if the layer is one series of estimates. Intervals do not add up. */
  intervals?: Map<number, Interval>;
}

export function sumByStep(series: TimelineReply["series"]): Map<number, number> {
  const sums = new Map<number, number>();
  for (const { points } of series)
    for (const [ms, value] of points) sums.set(ms, (sums.get(ms) ?? 0) + value);
  return sums;
}

function intervalsOf({ points, intervals = [] }: TimelineReply["series"][number]): Map<number, Interval> {
  return new Map(intervals.map((interval, i) => [points[i]?.[0] ?? NaN, interval]));
}

export function oneLayer(timeline: TimelineReply, name: string, colour: string): Layer {
  const [only, another] = timeline.series;
  const layer = { name, colour, points: sumByStep(timeline.series) };
  return only?.intervals && !another ? { ...layer, intervals: intervalsOf(only) } : layer;
}

/** The largest series keep the server's order, by name, so that their colours stay as they grow and shrink. */
export function layersOf(timeline: TimelineReply): Layer[] {
  const { series } = timeline;
  if (Object.keys(series[0]?.labels ?? {}).length === 0) return [oneLayer(timeline, "", "bar")];
  const sizes = new Map(series.map((each) => [each, each.points.reduce((sum, [, value]) => sum + value, 0)]));
  const largest = new Set([...series].sort((a, b) => sizes.get(b)! - sizes.get(a)!).slice(0, MAX_LAYERS));
  const rest = series.filter((each) => !largest.has(each));
  const layers = series
    .filter((each) => largest.has(each))
    .map((each, index): Layer => {
      const value = Object.values(each.labels).join(", ");
      return { ...oneLayer({ ...timeline, series: [each] }, value || "(none)", `series-${index}`), value };
    });
  return rest.length
    ? [...layers, { name: `${rest.length} more`, colour: "flame-neutral", points: sumByStep(rest) }]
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
