import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** In the window's coordinates. */
export interface Point {
  x: number;
  y: number;
}

const GAP = 14;
const MARGIN = 6;

/** After the point if it fits there, else before it, and never off the window. */
function place(at: number, size: number, room: number): string {
  return `${at + GAP + size + MARGIN <= room ? at + GAP : Math.max(MARGIN, at - GAP - size)}px`;
}

export function Tooltip({ at, children }: { at: Point; children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const tooltip = ref.current;
    if (!tooltip) return;
    const { clientWidth, clientHeight } = document.documentElement;
    tooltip.style.left = place(at.x, tooltip.offsetWidth, clientWidth);
    tooltip.style.top = place(at.y, tooltip.offsetHeight, clientHeight);
  });
  return (
    <div ref={ref} class="tooltip" role="tooltip" aria-live="polite">
      {children}
    </div>
  );
}
