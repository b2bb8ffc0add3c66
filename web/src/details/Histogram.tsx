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
  const total = bins.reduce((sum, bin) => sum + bin.count, 0);
  const baseTotal = bins.reduce((sum, bin) => sum + (bin.baseCount ?? 0), 0);
  // Each side is drawn as shares of its own total.
  const tallest = Math.max(
    ...bins.map((bin) => Math.max(bin.count / total, (bin.baseCount ?? 0) / (baseTotal || 1))),
  );
  const bar = (count: number, whole: number, side: string) => (
    <span
      class={`bar ${side}`}
      style={{ height: `${(100 * count) / whole / tallest}%`, opacity: count ? 1 : 0 }}
    />
  );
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
                <span
                  key={text}
                  class={index < bins.length / 8 ? "mark early" : "mark"}
                  style={{ "--level": level }}
                >
                  {text}
                </span>
              ),
          )}
          {bin.baseCount !== undefined && bar(bin.baseCount, baseTotal, "base")}
          {(bin.count > 0 || baseTotal > 0) && bar(bin.count, total, "")}
          {index % tickEvery === 0 && index + tickEvery / 2 <= bins.length && (
            <span class="tick">{bin.tick}</span>
          )}
        </div>
      ))}
      {hovered && (
        <Tooltip at={hover.at}>
          <p class="tooltip-title">{hovered.label}</p>
          {hovered.baseCount !== undefined && (
            <p class="tooltip-note">Base: {formatShare(hovered.baseCount, baseTotal)}</p>
          )}
          <p>
            {formatCount(hovered.count)} <small>{formatShare(hovered.count, total)}</small>
          </p>
        </Tooltip>
      )}
    </div>
  );
}
