/** The timeline as a uPlot chart: one bar for each step that has an upload. */
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { TimelineReply } from "#replies";
import { formatBriefly } from "../format";
import type { Span } from "../state/range";
import { themeToken } from "../state/theme";
import type { Size } from "../ui/useSize";
import { stack, type Layer } from "./layers";
import { axisTop, drawnRange } from "./points";
import { selectByTouch } from "./touch";

/** A shorter drag counts as a click. */
const MIN_DRAG_PX = 4;
const BAR_GAP_PX = 3;
/** Beside the bars. */
export const MARGINS_PX = { left: 62, right: 32 };

/** uPlot's tick templates with a 24-hour clock: the least step in ms, its label, and labels for a new day. */
const TIME_TICKS = [
  [365 * 86_400_000, "{YYYY}"],
  [28 * 86_400_000, "{MMM} {YYYY}"],
  [86_400_000, "{MMM} {D}"],
  [60_000, "{HH}:{mm}", null, null, "{MMM} {D}, {HH}:{mm}", null, null, null, 0],
  [1000, "{HH}:{mm}:{ss}"],
  [1, "{mm}:{ss}.{fff}"],
];

export interface Chart {
  /** Does nothing unless there is a layer for each of its colours. The axis reaches at least to `peak`. */
  show(timeline: TimelineReply, layers: readonly Layer[], peak: number): void;
  /** The instant under a point of the window. */
  timeAt(clientX: number): number | null;
  destroy(): void;
}

function axes(current: () => TimelineReply): uPlot.Axis[] {
  const shared = { stroke: themeToken("text-2"), font: `11px ${themeToken("sans")}`, ticks: { show: false } };
  return [
    { ...shared, size: 24, gap: 6, space: 96, grid: { show: false }, values: TIME_TICKS },
    {
      ...shared,
      size: MARGINS_PX.left,
      grid: { stroke: themeToken("line"), width: 1 },
      splits: (_plot, _axis, min, max) => [...new Set([min, 0, max / 2, max])],
      values: (_plot, splits) =>
        splits.map((value) =>
          Number.isInteger(value) || splits.at(-1)! < 1 ? formatBriefly(value, current().unit) : "",
        ),
    },
  ];
}

/** Bars are a step wide whatever the gaps between them; uPlot would size them by the smallest gap. */
function bars(current: () => TimelineReply, colour: string): uPlot.Series {
  const inMs = 1; // BarsPathBuilderFacetUnit.ScaleValue, a const enum that a bundler cannot inline.
  const starts = (plot: uPlot) => Array.from(plot.data[0]);
  function widthMs(plot: uPlot) {
    const { step_ms } = current();
    const gapMs = plot.posToVal(BAR_GAP_PX, "x") - plot.posToVal(0, "x");
    return Math.max(step_ms - Math.min(gapMs, step_ms / 8), gapMs / BAR_GAP_PX);
  }
  return {
    fill: themeToken(colour),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars?.({
      disp: {
        x0: { unit: inMs, values: starts },
        size: { unit: inMs, values: (plot) => starts(plot).map(() => widthMs(plot)) },
      },
    }),
  };
}

/** Pales the top of each layer in a step that is cut short, by as much as it has been made up. */
function paleMissing(plot: uPlot, stepMs: number, layers: readonly Layer[]): void {
  const { ctx } = plot;
  ctx.save();
  ctx.fillStyle = themeToken("surface");
  ctx.globalAlpha = 0.5;
  for (const ms of new Set(layers.flatMap(({ missing }) => [...missing.keys()]))) {
    const [left, right] = [plot.valToPos(ms, "x", true), plot.valToPos(ms + stepMs, "x", true)];
    let top = 0;
    for (const { points, missing } of layers) {
      top += points.get(ms) ?? 0;
      const y = plot.valToPos(top, "y", true);
      ctx.fillRect(left, y, right - left, plot.valToPos(top - (missing.get(ms) ?? 0), "y", true) - y);
    }
  }
  ctx.restore();
}

export function createChart(
  parent: HTMLElement,
  size: Size,
  first: TimelineReply,
  colours: readonly string[],
  onSelect: (span: Span, shown: TimelineReply, withShift: boolean) => void,
): Chart {
  let shown = first;
  let shownLayers: readonly Layer[] = [];
  let leastTop = 0;
  const current = () => shown;

  function onDragEnd(plot: uPlot) {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width < MIN_DRAG_PX) return;
    onSelect(
      { from_ms: plot.posToVal(left, "x"), until_ms: plot.posToVal(left + width, "x") },
      shown,
      plot.cursor.event?.shiftKey ?? false,
    );
  }

  const options: uPlot.Options = {
    ...size,
    ms: 1,
    padding: [8, MARGINS_PX.right, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false } },
    scales: {
      x: { range: () => drawnRange(shown) },
      y: {
        range: (_plot, min, max) => [
          min < 0 ? -axisTop(-min, shown.unit) : 0,
          axisTop(Math.max(max, leastTop), shown.unit),
        ],
      },
    },
    axes: axes(current),
    // The tallest first, so that each lower layer is drawn over it.
    series: [{}, ...colours.map((colour) => bars(current, colour)).reverse()],
    hooks: { setSelect: [onDragEnd], draw: [(plot) => paleMissing(plot, shown.step_ms, shownLayers)] },
  };
  const plot = new uPlot(options, [[], ...colours.map(() => [])], parent);
  selectByTouch(plot);

  return {
    show(timeline, layers, peak) {
      if (layers.length !== colours.length) return;
      shown = timeline;
      leastTop = peak;
      shownLayers = layers;
      const [starts, ...tops] = stack(layers);
      plot.setData([starts, ...tops.reverse()]);
    },
    timeAt(clientX) {
      const { left, right } = plot.over.getBoundingClientRect();
      return clientX >= left && clientX < right ? plot.posToVal(clientX - left, "x") : null;
    },
    destroy: () => plot.destroy(),
  };
}
