/** The two sides' timelines on one scale. */
import type { TimelineReply } from "#replies";
import { oneLayer, type Layer } from "../timeline/layers";

const hasProcessTime = ({ series, process_time = [] }: TimelineReply) =>
  series.length === 0 || process_time.length > 0;

/** A sum becomes that of one process in one second, and a gauge that of one process. */
function perProcess({ points, missing, ...rest }: Layer, timeline: TimelineReply): Layer {
  const layer: Layer = { name: rest.name, colour: rest.colour, points: new Map(), missing: new Map() };
  for (const { time_ms, process_ns, processes } of timeline.process_time ?? []) {
    const divisor = timeline.aggregation === "sum" ? process_ns / 1e9 : processes;
    const value = points.get(time_ms);
    if (value !== undefined && divisor > 0)
      layer.points.set(time_ms, (value - (missing.get(time_ms) ?? 0)) / divisor);
  }
  return layer;
}

/** Files with no spans have no process time, and are drawn as they are. */
export function scaleSides(base: TimelineReply, current: TimelineReply) {
  const isPerProcess = hasProcessTime(base) && hasProcessTime(current);
  const layerOf = (timeline: TimelineReply, colour: string) => {
    const layer = oneLayer(timeline, "", colour);
    return isPerProcess ? perProcess(layer, timeline) : layer;
  };
  const layers = { base: [layerOf(base, "base")], current: [layerOf(current, "bar")] };
  const values = [...layers.base, ...layers.current].flatMap(({ points }) => [...points.values()]);
  const words = current.aggregation === "sum" ? "per second of each process" : "per process";
  return { layers, peak: Math.max(0, ...values), meaning: isPerProcess ? words : "" };
}
