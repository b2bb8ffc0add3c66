import type { TimelineReply } from "#replies";
import { formatValue } from "../format";
import { describeSpan, type Span } from "../state/range";
import { Amount, IntervalNote } from "../ui/Estimate";
import { Swatch } from "../ui/Icon";
import { Tooltip, type Point } from "../ui/Tooltip";
import type { Layer } from "./layers";

interface Props {
  at: Point;
  step: Span;
  timeline: TimelineReply;
  layers: readonly Layer[];
  /** What a bar is, where it is not a sum. */
  meaning: string;
}

export function StepTooltip({ at, step, timeline, layers, meaning }: Props) {
  const present = layers.filter(({ points }) => points.has(step.from_ms));
  const missingOf = ({ missing }: Layer) => missing.get(step.from_ms) ?? 0;
  const valueOf = (layer: Layer) => (layer.points.get(step.from_ms) ?? 0) - missingOf(layer);
  const missing = present.reduce((sum, layer) => sum + missingOf(layer), 0);
  const figure = (of: readonly Layer[], words = "") => {
    const known = of.length === 1 ? of[0]?.intervals?.get(step.from_ms) : null;
    const estimate = {
      interval: timeline.total_interval === undefined ? undefined : (known ?? null),
      unit: timeline.unit,
    };
    return (
      <>
        <Amount value={of.reduce((sum, layer) => sum + valueOf(layer), 0)} {...estimate} /> {words}
        <IntervalNote {...estimate} />
      </>
    );
  };
  return (
    <Tooltip at={at}>
      <p class="tooltip-title">{present.length === 0 ? "No upload" : figure(present, meaning)}</p>
      {layers.length > 1 &&
        present.map((layer) => (
          <p key={layer.name}>
            <Swatch colour={layer.colour} /> <span class="name">{layer.name}</span> {figure([layer])}
          </p>
        ))}
      {missing !== 0 && (
        <p class="tooltip-note">
          The pale {formatValue(missing, timeline.unit)} is of uploads outside the range, or still expected
        </p>
      )}
      <p class="tooltip-note">{describeSpan(step)}</p>
      <p class="tooltip-note">Drag to select a range; with Shift, one to compare with</p>
    </Tooltip>
  );
}
