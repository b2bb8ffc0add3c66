/** uPlot listens only to the mouse. This lets a finger or a pen select too. */
import type uPlot from "uplot";

/** The style sheet leaves vertical drags to the browser, which cancels the pointer when it starts to scroll. */
export function selectByTouch(plot: uPlot): void {
  const { over } = plot;
  let start: { id: number; x: number } | null = null;

  function xOf({ clientX }: PointerEvent): number {
    const { left, width } = over.getBoundingClientRect();
    return Math.min(Math.max(clientX - left, 0), width);
  }
  function show(from: number, to: number, isFinal: boolean): void {
    const area = { left: Math.min(from, to), width: Math.abs(to - from), top: 0, height: over.clientHeight };
    plot.setSelect(area, isFinal);
  }

  over.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" || !event.isPrimary) return;
    // Otherwise a pen would go on to send mouse events, and select twice.
    event.preventDefault();
    over.setPointerCapture(event.pointerId);
    start = { id: event.pointerId, x: xOf(event) };
  });
  over.addEventListener("pointermove", (event) => {
    if (start?.id === event.pointerId) show(start.x, xOf(event), false);
  });
  for (const type of ["pointerup", "pointercancel"] as const)
    over.addEventListener(type, (event) => {
      if (start?.id !== event.pointerId) return;
      show(start.x, type === "pointerup" ? xOf(event) : start.x, true);
      start = null;
    });
}
