/** Every page-wide key. The help dialog lists this table, so it cannot fall behind. */
import { useLayoutEffect, useRef } from "preact/hooks";

export const SHORTCUTS = {
  help: { group: "General", key: "?", label: "This help" },
  theme: { group: "General", key: "d", label: "Dark or light" },
  clear: { group: "General", key: "Escape", label: "Clear the search, function, zoom" },
  overview: { group: "General", key: "h", label: "All services" },
  copyLink: { group: "General", key: "y", label: "Copy a link, with fixed times" },
  upload: { group: "General", key: "U", label: "Upload files" },
  service: { group: "Selection", key: "s", label: "Next service" },
  metric: { group: "Selection", key: "m", label: "Next metric" },
  match: { group: "Selection", key: "l", label: "Filter by labels" },
  group: { group: "Selection", key: "g", label: "Group the timeline by the next label" },
  range: { group: "Time", key: "t", label: "Choose a range" },
  allData: { group: "Time", key: "a", label: "Show all data" },
  earlier: { group: "Time", key: "[", label: "Earlier" },
  later: { group: "Time", key: "]", label: "Later" },
  narrower: { group: "Time", key: "+", label: "Halve the range" },
  wider: { group: "Time", key: "-", label: "Double the range" },
  pause: { group: "Time", key: "p", label: "Pause or resume refreshing" },
  refresh: { group: "Time", key: "r", label: "Refresh now" },
  search: { group: "Flame graph", key: "/", label: "Search functions" },
  nextMatch: { group: "Flame graph", key: "n", label: "Next match" },
  previousMatch: { group: "Flame graph", key: "N", label: "Previous match" },
  invert: { group: "Flame graph", key: "v", label: "Invert: start from the callees" },
  fold: { group: "Flame graph", key: "z", label: "Fold recursion" },
  flame: { group: "Flame graph", key: "f", label: "Move into the flame graph" },
  zoomOut: { group: "Flame graph", key: "u", label: "Zoom out one frame" },
  smallerCallees: { group: "Flame graph", key: ".", label: "Smaller callees" },
  largerCallees: { group: "Flame graph", key: ",", label: "Larger callees" },
  zoomReset: { group: "Flame graph", key: "0", label: "Reset the zoom" },
  expand: { group: "Flame graph", key: "x", label: "Expand or restore the flame graph" },
  download: { group: "Flame graph", key: "e", label: "Export, or copy as curl" },
  nextRow: { group: "Functions", key: "j", label: "Select the next function" },
  previousRow: { group: "Functions", key: "k", label: "Select the previous function" },
  sort: { group: "Functions", key: "o", label: "Sort by the next column" },
  moreRows: { group: "Functions", key: "w", label: "Show more rows" },
  details: { group: "Functions", key: "i", label: "Move into the details" },
  count: { group: "Functions", key: "#", label: "Count it in the running processes" },
  probe: { group: "Functions", key: "V", label: "Count it, with values or options" },
  compare: { group: "Comparing", key: "c", label: "Compare, or stop" },
  compareEarlier: { group: "Comparing", key: "C", label: "Compare with the time before" },
  baseMatch: { group: "Comparing", key: "L", label: "Labels of the base" },
  baseRange: { group: "Comparing", key: "T", label: "Range of the base" },
  per: { group: "Comparing", key: "P", label: "Divide by the next choice" },
  swap: { group: "Comparing", key: "S", label: "Swap the sides" },
} as const;

export type Action = keyof typeof SHORTCUTS;

/** A control's tooltip: what it does, and its key. */
export function hint(action: Action): string {
  return `${SHORTCUTS[action].label} (${SHORTCUTS[action].key})`;
}

/** Keys belong to an open dialog, to a field or menu while it has the focus, and to the browser with Ctrl or Meta. */
function isForPage(event: KeyboardEvent): boolean {
  // Many layouts type brackets with AltGr, which Windows reports as Ctrl+Alt, or with Option.
  const chord = event.metaKey || (event.altKey ? /^\w$/.test(event.key) : event.ctrlKey);
  const isInControl = event.target instanceof Element && event.target.closest("input, select, dialog");
  return !chord && !isInControl && !document.querySelector("dialog[open]");
}

/** Binds keys for as long as the calling component is mounted. */
export function useShortcuts(handlers: Partial<Record<Action, () => void>>): void {
  const latest = useRef(handlers);
  latest.current = handlers;
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (!isForPage(event)) return;
      for (const [action, handler] of Object.entries(latest.current)) {
        if (SHORTCUTS[action as Action].key !== event.key) continue;
        event.preventDefault();
        handler();
      }
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}
