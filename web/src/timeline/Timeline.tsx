/** The chart, its tooltip, and its marks for deploys. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TimelineReply } from "../api/replies";
import { describeSpan, spanToRange, type Span } from "../state/range";
import { useTheme } from "../state/theme";
import { navigate, useView } from "../state/useView";
import { Amount, IntervalNote } from "../ui/Estimate";
import { Swatch } from "../ui/Swatch";
import { Tooltip, type Point } from "../ui/Tooltip";
import { useSize } from "../ui/useSize";
import { createChart, type Chart } from "./chart";
import { compareDeploy, describeDeploy, type Deploy } from "./deploys";
import type { Layer } from "./layers";
import { shareOfRange, wholeSteps } from "./points";

interface Props {
  /** Its span, step and unit. */
  timeline: TimelineReply;
  layers: readonly Layer[];
  deploys: readonly Deploy[];
  /** What a bar is, where it is not a sum. */
  meaning: string;
}

function select(span: Span, timeline: TimelineReply, isBase: boolean): void {
  const { from, until } = spanToRange(wholeSteps(timeline, span));
  navigate(isBase ? { base_from: from, base_until: until } : { from, until });
}

export function Timeline({ timeline, layers, deploys, meaning }: Props) {
  const view = useView();
  const theme = useTheme();
  const host = useRef<HTMLDivElement>(null);
  const size = useSize(host);
  const [chart, setChart] = useState<Chart | null>(null);
  const [pointer, setPointer] = useState<Point | null>(null);
  const first = useRef(timeline);
  const colours = layers.map((layer) => layer.colour).join();

  useLayoutEffect(() => {
    if (!host.current || size.width === 0) return undefined;
    const created = createChart(host.current, size, first.current, colours.split(","), select);
    setChart(created);
    return () => created.destroy();
  }, [size, theme, colours]);
  useLayoutEffect(() => chart?.show(timeline, layers), [chart, timeline, layers]);

  const instant = pointer && chart?.timeAt(pointer.x);
  const step = instant == null ? null : wholeSteps(timeline, { from_ms: instant, until_ms: instant });
  const present = layers.filter(({ points }) => step && points.has(step.from_ms));
  const valueOf = ({ points }: Layer) => points.get(step?.from_ms ?? NaN) ?? 0;
  const figure = (of: readonly Layer[], words = "") => {
    const known = of.length === 1 ? of[0]?.intervals?.get(step?.from_ms ?? NaN) : null;
    const doubt = {
      interval: timeline.total_interval === undefined ? undefined : (known ?? null),
      unit: timeline.unit,
    };
    return (
      <>
        <Amount value={of.reduce((sum, layer) => sum + valueOf(layer), 0)} {...doubt} /> {words}
        <IntervalNote {...doubt} />
      </>
    );
  };
  return (
    <div class="timeline-frame">
      <div
        ref={host}
        class="timeline"
        role="img"
        aria-label={`${timeline.metric} over time; drag to select a range`}
        onPointerMove={(event) => setPointer({ x: event.clientX, y: event.clientY })}
        onPointerLeave={() => setPointer(null)}
      />
      {deploys.map((deploy) => (
        <button
          key={deploy.unixMs}
          class="deploy"
          style={{ "--at": shareOfRange(timeline, deploy.unixMs) }}
          title={describeDeploy(deploy)}
          aria-label={`Deploy of ${deploy.after}`}
          onClick={() => navigate(compareDeploy(view, deploy))}
        >
          <span>{deploy.after}</span>
        </button>
      ))}
      {pointer && step && (
        <Tooltip at={pointer}>
          <p class="tooltip-title">{present.length === 0 ? "No upload" : figure(present, meaning)}</p>
          {layers.length > 1 &&
            present.map((layer) => (
              <p key={layer.name}>
                <Swatch colour={layer.colour} /> <span class="name">{layer.name}</span> {figure([layer])}
              </p>
            ))}
          <p class="tooltip-note">{describeSpan(step)}</p>
          <p class="tooltip-note">Drag to select a range; with Shift, one to compare with</p>
        </Tooltip>
      )}
    </div>
  );
}
