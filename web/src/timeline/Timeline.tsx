/** The chart, its tooltip, and its marks for deploys. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TimelineReply } from "../api/replies";
import { spanToRange, type Span } from "../state/range";
import { useTheme } from "../state/theme";
import { navigate } from "../state/useView";
import type { Point } from "../ui/Tooltip";
import { useSize } from "../ui/useSize";
import { createChart, type Chart } from "./chart";
import { DeployFlags } from "./DeployFlags";
import type { Deploy } from "./deploys";
import type { Layer } from "./layers";
import { wholeSteps } from "./points";
import { StepTooltip } from "./StepTooltip";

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
      <DeployFlags timeline={timeline} deploys={deploys} />
      {pointer && step && (
        <StepTooltip at={pointer} step={step} timeline={timeline} layers={layers} meaning={meaning} />
      )}
    </div>
  );
}
