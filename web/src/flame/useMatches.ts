import { useMemo } from "preact/hooks";
import { navigate, useView } from "../state/useView";
import { outermostMatches } from "./search";
import { pathId, type Tree } from "./tree";

export interface Matches {
  count: number;
  /** The place of the zoomed frame among them, from 0; -1 if it is not one. */
  current: number;
  step: (by: 1 | -1) => void;
}

/** The drawn frames that match the search, widest first. A step zooms to one. */
export function useMatches(tree: Tree | undefined): Matches {
  const { search, zoom } = useView();
  const ids = useMemo(
    () => (tree ? outermostMatches(tree, search).map((node) => pathId(tree, node)) : []),
    [tree, search],
  );
  const current = ids.indexOf(zoom);
  function step(by: 1 | -1) {
    const next = ids.at((Math.max(current, by < 0 ? 0 : -1) + by) % ids.length);
    if (next) navigate({ zoom: next }, current < 0 ? "push" : "replace");
  }
  return { count: ids.length, current, step };
}
