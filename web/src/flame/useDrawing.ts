import { useMemo, useRef } from "preact/hooks";
import type { FlameReply } from "../api/flamegraph";
import { api } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import { useView } from "../state/useView";
import { buildTree, findPath, prunedWithin, ROOT, type Tree } from "./tree";
import { parseZoom, type Zoom } from "./zoom";

export interface Drawing {
  tree: Tree;
  /** Null if the view's zoom is not in the data. */
  zoom: number | null;
  /** Unless it is null, the tree has only a range of the zoomed frame's callees, after so many others. */
  skip: number | null;
  /** The tree answers an earlier request. */
  stale: boolean;
}

function zoomed(tree: Tree | undefined, path: string) {
  const zoom = tree && findPath(tree, path);
  return tree && zoom != null ? { tree, zoom, pruned: prunedWithin(tree, zoom) } : undefined;
}

/** Whether a tree that was fetched for one zoom has all of another. A range of callees stands in for the next. */
function covers(tree: Tree, fetched: Zoom, wanted: Zoom): boolean {
  if (fetched.path === wanted.path) return fetched.skip === null || wanted.skip !== null;
  return (findPath(tree, wanted.path) ?? ROOT) > (findPath(tree, fetched.path) ?? Infinity);
}

/**
 * A zoom is drawn at once from the whole tree. If the server left some of that part out, it is asked for that part
 * alone, which then takes over.
 */
export function useDrawing(flame: Query<FlameReply>): { whole?: Tree; drawing?: Drawing } {
  const view = useView();
  const wanted = parseZoom(view.zoom);
  const whole = useMemo(() => flame.data && buildTree(flame.data), [flame.data]);
  const coarse = useMemo(() => zoomed(whole, wanted.path), [whole, wanted.path]);
  const lacksDetail =
    wanted.skip !== null || (wanted.path !== "" && !!flame.data?.pruned && coarse?.pruned !== 0);

  const { data, stale } = useQuery(lacksDetail ? api.flamegraph(view, wanted) : null);
  const fetched = useRef(wanted);
  if (!stale) fetched.current = wanted;
  const detail = useMemo(() => data && buildTree(data), [data]);
  const fine = useMemo(() => zoomed(detail, wanted.path), [detail, wanted.path]);

  const skip = fetched.current.path === wanted.path ? fetched.current.skip : null;
  // That for an earlier zoom will do meanwhile, if it is of the same data.
  const isUsable = ({ tree, pruned }: NonNullable<typeof fine>) =>
    tree.reply.total === flame.data?.total &&
    covers(tree, fetched.current, wanted) &&
    (skip !== null || !coarse || pruned < coarse.pruned);
  if (fine && (!stale || isUsable(fine))) return { whole, drawing: { ...fine, skip, stale } };
  const zoom = coarse?.zoom ?? (lacksDetail && stale ? ROOT : null);
  return { whole, drawing: whole && { tree: whole, zoom, skip: null, stale: flame.stale } };
}
