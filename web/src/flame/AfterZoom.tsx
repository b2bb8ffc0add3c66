import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useView, ViewContext } from "../state/useView";

/** Lets a zoom have its frame to itself. What is in here, with its hundreds of links, follows in the next. */
export function AfterZoom({ children }: { children: ComponentChildren }) {
  const view = useView();
  const [drawnZoom, setDrawnZoom] = useState(view.zoom);
  useEffect(() => setDrawnZoom(view.zoom), [view.zoom]);
  // Preact passes over a node that is the very same as before.
  const shown = useRef<VNode>(null);
  if (drawnZoom === view.zoom)
    shown.current = <ViewContext.Provider value={view}>{children}</ViewContext.Provider>;
  return shown.current;
}
