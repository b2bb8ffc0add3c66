import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Aggregation, TimelineReply } from "../api/replies";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { formatDuration, formatValue } from "../format";
import { describeSpan, moveSpan, spanToRange, type Span } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { useTheme } from "../state/theme";
import { navigate, useView } from "../state/useView";
import { IconButton } from "../ui/Icon";
import { Loaded, Panel } from "../ui/Panel";
import { Tooltip, type Point } from "../ui/Tooltip";
import { useSize } from "../ui/useSize";
import { createChart, type Chart } from "./chart";
import { stepAt, wholeSteps } from "./points";

/** What the total, and each bar, stands for where it is not a sum. */
const MEANINGS: Record<Aggregation, { words: string; help: string } | null> = {
  sum: null,
  average: {
    words: "on average",
    help: "Added across processes, and averaged over the time that has data",
  },
  latest: {
    words: "since process start",
    help: "Each upload holds the ones before it, so only the latest with each set of labels counts",
  },
};

export function TimelinePanel() {
  const timeline = useQuery(api.timeline(useView()));
  const { data } = timeline;

  const move = (scale: number, shift: number) => () => {
    if (data) navigate(spanToRange(moveSpan(data, scale, shift)));
  };
  const moves = { earlier: move(1, -0.5), later: move(1, 0.5), narrower: move(0.5, 0), wider: move(2, 0) };
  useShortcuts(moves);

  const meaning = data && MEANINGS[data.aggregation];
  const tools = data && (
    <>
      <span class="note">
        <strong>{formatValue(data.total, data.unit)}</strong> {data.metric}
        {meaning && <span title={meaning.help}> {meaning.words}</span>} · {describeSpan(data)} ·{" "}
        {formatDuration(data.step_ms * 1e6)} a bar
      </span>
      <span class="spacer" />
      <span class="button-group">
        <IconButton icon="left" label={hint("earlier")} onClick={moves.earlier} />
        <IconButton icon="minus" label={hint("wider")} onClick={moves.wider} />
        <IconButton icon="plus" label={hint("narrower")} onClick={moves.narrower} />
        <IconButton icon="right" label={hint("later")} onClick={moves.later} />
      </span>
    </>
  );
  return (
    <Panel title="Timeline" area="timeline" tools={tools}>
      <Loaded query={timeline}>{(shown) => <Timeline timeline={shown} />}</Loaded>
    </Panel>
  );
}

function selectSpan(span: Span, timeline: TimelineReply): void {
  navigate(spanToRange(wholeSteps(timeline, span)));
}

function Timeline({ timeline }: { timeline: TimelineReply }) {
  const theme = useTheme();
  const host = useRef<HTMLDivElement>(null);
  const size = useSize(host);
  const [chart, setChart] = useState<Chart | null>(null);
  const [pointer, setPointer] = useState<Point | null>(null);
  const first = useRef(timeline);

  useLayoutEffect(() => {
    if (!host.current || size.width === 0) return undefined;
    const created = createChart(host.current, size, first.current, selectSpan);
    setChart(created);
    return () => created.destroy();
  }, [size, theme]);
  useLayoutEffect(() => chart?.show(timeline), [chart, timeline]);

  const instant = pointer && chart?.timeAt(pointer.x);
  const step = instant == null ? null : stepAt(timeline, instant);
  return (
    <>
      <div
        ref={host}
        class="timeline"
        role="img"
        aria-label={`${timeline.metric} over time; drag to select a range`}
        onPointerMove={(event) => setPointer({ x: event.clientX, y: event.clientY })}
        onPointerLeave={() => setPointer(null)}
      />
      {pointer && step && (
        <Tooltip at={pointer}>
          <p class="tooltip-title">
            {step.value === null
              ? "No upload"
              : `${formatValue(step.value, timeline.unit)} ${MEANINGS[timeline.aggregation]?.words ?? ""}`}
          </p>
          <p class="tooltip-note">{describeSpan(step)}</p>
          <p class="tooltip-note">Drag to select a range</p>
        </Tooltip>
      )}
    </>
  );
}
