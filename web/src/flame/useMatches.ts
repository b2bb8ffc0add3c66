import type { FlameReply } from "../api/replies";
import { navigate, useView } from "../state/useView";

export interface Matches {
  count: number;
  /** The place of the zoomed frame among them, from 0; -1 if it is not one. */
  current: number;
  step: (by: 1 | -1) => void;
}

/** The frames that match the search, drawn or not. A step zooms to one. */
export function useMatches(matches: FlameReply["matches"]): Matches {
  const { zoom } = useView();
  const { count, id: ids } = matches ?? { count: 0, id: [] as string[] };
  const current = ids.indexOf(zoom);
  function step(by: 1 | -1) {
    const next = ids.at((Math.max(current, by < 0 ? 0 : -1) + by) % ids.length);
    if (next) navigate({ zoom: next }, current < 0 ? "push" : "replace");
  }
  return { count, current, step };
}
