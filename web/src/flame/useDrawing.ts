import { useMemo } from "preact/hooks";
import type { FlameReply } from "../api/replies";
import { api } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import { useView } from "../state/useView";
import { buildTree, findPath, prunedWithin, ROOT, type Tree } from "./tree";

export interface Drawing {
  tree: Tree;
  /** Null if the view's zoom is not in the data. */
  zoom: number | null;
}

function zoomed(tree: Tree | undefined, id: string) {
  const zoom = tree && findPath(tree, id);
  return tree && zoom != null ? { tree, zoom, pruned: prunedWithin(tree, zoom) } : undefined;
}

/**
 * A zoom is drawn at once from the whole tree. If the server left some of that part out, it is asked for that part
 * alone, which then takes over.
 */
export function useDrawing(flame: Query<FlameReply>): { whole?: Tree; drawing?: Drawing } {
  const view = useView();
  const whole = useMemo(() => flame.data && buildTree(flame.data), [flame.data]);
  const rough = useMemo(() => zoomed(whole, view.zoom), [whole, view.zoom]);
  const lacksDetail = view.zoom !== "" && !!flame.data?.pruned && rough?.pruned !== 0;

  const { data, stale } = useQuery(lacksDetail ? api.flamegraph(view, view.zoom) : null);
  // That for an earlier zoom will do meanwhile, if it is of the same data.
  const usable = !stale || data?.total === flame.data?.total ? data : undefined;
  const detail = useMemo(() => usable && buildTree(usable), [usable]);
  const fine = useMemo(() => zoomed(detail, view.zoom), [detail, view.zoom]);

  const best = fine && (!rough || !stale || fine.pruned < rough.pruned) ? fine : rough;
  return { whole, drawing: best ?? (whole && { tree: whole, zoom: lacksDetail && stale ? ROOT : null }) };
}
