/** The chart and its tooltip. */
import type { TimelineReply } from "#replies";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { spanToRange, type Span } from "../state/range";
import { useTheme } from "../state/theme";
import { navigate } from "../state/useView";
import type { Point } from "../ui/Tooltip";
import { useSize } from "../ui/useSize";
import { createChart, type Chart } from "./chart";
import type { Layer } from "./layers";
import { wholeSteps } from "./points";
import { StepTooltip } from "./StepTooltip";

interface Props {
  /** Its span, step and unit. */
  timeline: TimelineReply;
  layers: readonly Layer[];
  /** What a bar is, where it is not a sum. */
  meaning: string;
  /** Of another chart, whose scale it shares. */
  peak?: number;
  /** A drag chooses the base's range, as one with Shift does anywhere. */
  isBase?: boolean;
  /** Drawn over it. */
  children?: ComponentChildren;
}

function select(span: Span, timeline: TimelineReply, isBase: boolean): void {
  const { from, until } = spanToRange(wholeSteps(timeline, span));
  navigate(isBase ? { base_from: from, base_until: until } : { from, until });
}

export function Timeline({ timeline, layers, meaning, peak = 0, isBase = false, children }: Props) {
  const theme = useTheme();
  const host = useRef<HTMLDivElement>(null);
  const size = useSize(host);
  const [chart, setChart] = useState<Chart | null>(null);
  const [pointer, setPointer] = useState<Point | null>(null);
  const first = useRef(timeline);
  const colours = layers.map((layer) => layer.colour).join();

  useLayoutEffect(() => {
    if (!host.current || size.width === 0) return undefined;
    const created = createChart(
      host.current,
      size,
      first.current,
      colours.split(","),
      (span, shown, withShift) => select(span, shown, isBase || withShift),
    );
    setChart(created);
    return () => created.destroy();
  }, [size, theme, colours, isBase]);
  useLayoutEffect(() => chart?.show(timeline, layers, peak), [chart, timeline, layers, peak]);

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
      {children}
      {pointer && step && (
        <StepTooltip at={pointer} step={step} timeline={timeline} layers={layers} meaning={meaning} />
      )}
    </div>
  );
}
