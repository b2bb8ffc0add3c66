import { useMemo, useState } from "preact/hooks";
import { isInZoom, moveCursor, type Direction } from "./cursor";
import { findPath, pathId, type Tree } from "./tree";

const DIRECTIONS: Record<string, Direction | undefined> = {
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
};

export interface Cursor {
  /** Null while the keyboard is not in use. */
  node: number | null;
  place: (node: number | null) => void;
  /** Moves if `key` is an arrow, and returns the node that it is then on. */
  move: (key: string) => number | null;
}

/** The keyboard's place in the flame graph. It is kept by path, so it stays put when the tree refreshes. */
export function useCursor(tree: Tree, zoom: number, leastWeight: number): Cursor {
  const [path, setPath] = useState<string | null>(null);
  const node = useMemo(() => {
    if (path === null) return null;
    const found = findPath(tree, path);
    return found !== null && isInZoom(tree, zoom, found) ? found : zoom;
  }, [tree, zoom, path]);

  const place = (next: number | null) => setPath(next === null ? null : pathId(tree, next));
  function move(key: string) {
    const direction = DIRECTIONS[key];
    if (!direction) return null;
    const next = moveCursor(tree, zoom, node ?? zoom, direction, leastWeight);
    place(next);
    return next;
  }
  return { node, place, move };
}
