import { useState } from "preact/hooks";
import { formatCount, formatShare } from "../format";
import { Tooltip, type Point } from "../ui/Tooltip";
import type { Bin } from "./bins";

/** As many axis labels as fit a narrow panel. */
const MAX_TICKS = 5;

interface Props {
  label: string;
  bins: readonly Bin[];
  /** Words to put over some of the bins. */
  marks?: readonly { bin: number; text: string }[];
}

export function Histogram({ label, bins, marks = [] }: Props) {
  const [hover, setHover] = useState<{ at: Point; index: number } | null>(null);
  const tallest = Math.max(1, ...bins.map((bin) => bin.count));
  const total = bins.reduce((sum, bin) => sum + bin.count, 0);
  const tickEvery = Math.ceil(bins.length / MAX_TICKS);
  const hovered = hover && bins[hover.index];

  return (
    <div
      class={marks.length > 0 ? "histogram marked" : "histogram"}
      role="img"
      aria-label={label}
      onPointerLeave={() => setHover(null)}
    >
      {bins.map((bin, index) => (
        <div
          key={bin.label}
          class="bin"
          onPointerMove={(event) => setHover({ at: { x: event.clientX, y: event.clientY }, index })}
        >
          {marks.map(
            ({ bin: marked, text }, level) =>
              marked === index && (
                <span key={text} class="mark" style={{ "--level": level }}>
                  {text}
                </span>
              ),
          )}
          {bin.count > 0 && <span class="bar" style={{ height: `${(100 * bin.count) / tallest}%` }} />}
          {index % tickEvery === 0 && index + tickEvery / 2 <= bins.length && (
            <span class="tick">{bin.tick}</span>
          )}
        </div>
      ))}
      {hovered && (
        <Tooltip at={hover.at}>
          <p class="tooltip-title">{hovered.label}</p>
          <p>
            {formatCount(hovered.count)} <small>{formatShare(hovered.count, total)}</small>
          </p>
        </Tooltip>
      )}
    </div>
  );
}
