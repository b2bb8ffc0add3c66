/** The address bar is the page's only store: components read the view from it and navigate to change it. */
import { createContext } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { isComparing, parseView, viewUrl, type View } from "./view";

const NAVIGATED = "emberline:navigated";

export const ViewContext = createContext(parseView(""));

/** The view that the comparison on the screen was started from. It is no part of a link to the comparison. */
export function comparisonOrigin(): View | undefined {
  const origin = (history.state as { origin?: unknown } | null)?.origin;
  return typeof origin === "string" ? parseView(origin) : undefined;
}

function stateFor(current: View, next: View): unknown {
  if (!isComparing(next)) return null;
  return isComparing(current) ? history.state : { origin: viewUrl(current) };
}

/** "replace" is for a change that Back should not stop at, such as one more letter of a search. */
export function navigate(change: Partial<View>, entry: "push" | "replace" = "push"): void {
  const current = parseView(location.search);
  const next = { ...current, ...change };
  const url = viewUrl(next);
  if (url === viewUrl(current)) return;
  if (entry === "push") history.pushState(stateFor(current, next), "", url);
  else history.replaceState(stateFor(current, next), "", url);
  dispatchEvent(new Event(NAVIGATED));
}

/** For the root component, which hands the view down through ViewContext. */
export function useLocationView(): View {
  const [view, setView] = useState(() => parseView(location.search));
  useLayoutEffect(() => {
    const mounted = new AbortController();
    for (const type of ["popstate", NAVIGATED])
      addEventListener(type, () => setView(parseView(location.search)), { signal: mounted.signal });
    return () => mounted.abort();
  }, []);
  return view;
}

export function useView(): View {
  return useContext(ViewContext);
}

/** Whether the service counts calls at all. One that only samples has no use for a column of unknowns. */
export const CountsCalls = createContext(true);
