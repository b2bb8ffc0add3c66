/** The address bar is the page's only store: components read the view from it and navigate to change it. */
import { createContext } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { parseView, viewUrl, type View } from "./view";

const NAVIGATED = "emberline:navigated";

export const ViewContext = createContext(parseView(""));

/** "replace" is for a change that Back should not stop at, such as one more letter of a search. */
export function navigate(change: Partial<View>, entry: "push" | "replace" = "push"): void {
  const current = parseView(location.search);
  const url = viewUrl({ ...current, ...change });
  if (url === viewUrl(current)) return;
  if (entry === "push") history.pushState(null, "", url);
  else history.replaceState(null, "", url);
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
