/** The drawing and its pointer and keys. One canvas, as tall as the window onto the graph, holds the rows in view. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useShortcuts } from "../state/shortcuts";
import { useTheme } from "../state/theme";
import { navigate, useView } from "../state/useView";
import { Tooltip, type Point } from "../ui/Tooltip";
import { useSize } from "../ui/useSize";
import { BoxSummary, RestSummary } from "./BoxSummary";
import {
  boxAt,
  forkRow,
  isFrame,
  layout,
  layOutRow,
  leastWeight,
  ROW_HEIGHT,
  scrollToShow,
  type Box,
  type Rest,
} from "./layout";
import { paint } from "./paint";
import { Search } from "./search";
import { childrenOf, frameAt, pathId, ROOT, type Tree } from "./tree";
import { useCursor } from "./useCursor";
import type { Drawing } from "./useDrawing";
import { RANGE_CALLEES, formatZoom } from "./zoom";

/** How many rows of callees a zoom brings into view with its frame. */
const ROWS_BELOW_ZOOM = 8;

interface Props {
  drawing: Drawing;
  /** The names of the functions that have value sites. */
  sites: ReadonlySet<string>;
}

export function FlameGraph({ drawing, sites }: Props) {
  const { tree, skip, stale } = drawing;
  const zoom = drawing.zoom ?? ROOT;
  const { search: text, function: selected } = useView();
  const theme = useTheme();
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [scrollTop, setScrollTop] = useState(0);
  const [pointer, setPointer] = useState<Point | null>(null);

  const search = useMemo(() => (text ? new Search(tree, text, !stale) : null), [tree, text, stale]);
  const viewport = useMemo(
    () => ({
      zoom,
      callees: skip === null ? undefined : childrenOf(tree, zoom),
      width,
      firstRow: Math.floor(scrollTop / ROW_HEIGHT),
      lastRow: Math.floor((scrollTop + height) / ROW_HEIGHT),
    }),
    [tree, zoom, skip, width, height, scrollTop],
  );
  const boxes = useMemo(() => layout(tree, viewport), [tree, viewport]);
  const cursor = useCursor(tree, zoom, leastWeight(tree, viewport));

  useLayoutEffect(() => {
    if (canvas.current)
      paint(canvas.current, { tree, boxes, search, selected, sites, theme, width, height, scrollTop });
  }, [tree, boxes, search, selected, sites, width, height, scrollTop, theme]);

  // Runs for a new zoom, but not for the same frame in a refreshed tree: the reader may have scrolled.
  const zoomId = pathId(tree, zoom);
  const zoomRow = tree.depth[zoom]!;
  useLayoutEffect(() => {
    reveal(scroller.current, zoomRow, ROWS_BELOW_ZOOM);
    if (zoom === ROOT && skip === null) reveal(scroller.current, forkRow(tree), ROWS_BELOW_ZOOM);
    // eslint-disable-next-line react-hooks/exhaustive-deps
  }, [zoomId, zoomRow, skip]);

  useShortcuts({
    flame() {
      scroller.current?.focus();
      setPointer(null);
      cursor.place(zoom);
      reveal(scroller.current, zoomRow, 0);
    },
    smallerCallees() {
      const rest = layOutRow(tree, viewport, zoomRow + 1).find((box) => box.kind === "rest");
      if (rest) navigate({ zoom: rangeOf(rest) });
      else if (skip !== null && skip + RANGE_CALLEES < (tree.reply.callee_count ?? 0))
        navigate({ zoom: formatZoom({ path: zoomId, skip: skip + RANGE_CALLEES }) }, "replace");
    },
  });

  /** The zoom that starts at a block's largest callee. */
  function rangeOf({ node, drawn }: Rest): string {
    return formatZoom({ path: pathId(tree, node), skip: drawn + (node === zoom ? (skip ?? 0) : 0) });
  }

  function choose(node: number, andZoom: boolean) {
    navigate({ function: frameAt(tree, node).name, ...(andZoom && { zoom: pathId(tree, node) }) });
  }

  const origin = canvas.current?.getBoundingClientRect() ?? { x: 0, y: 0 };
  const boxUnder = ({ x, y }: Point) => boxAt(boxes, x - origin.x, y - origin.y + scrollTop);

  function onClick(event: MouseEvent) {
    const box = boxAt(boxes, event.offsetX, event.offsetY + scrollTop);
    if (box && isFrame(box)) choose(box.node, !event.shiftKey);
    else if (box) navigate({ zoom: search?.pathIn(box) ?? rangeOf(box) });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const moved = cursor.move(event.key);
    if (moved !== null) reveal(scroller.current, tree.depth[moved]!, 0);
    else if (event.key === "Enter" || event.key === " ") choose(cursor.node ?? zoom, event.key === "Enter");
    else return;
    setPointer(null);
    event.preventDefault();
  }

  const boxOf = (node: number) =>
    layOutRow(tree, viewport, tree.depth[node]!).find((box) => box.node === node);
  const active = pointer ? boxUnder(pointer) : cursor.node === null ? undefined : boxOf(cursor.node);
  return (
    <div
      ref={scroller}
      class="flame"
      style={{ height: heightOfRows(tree, ROOT) }}
      role="application"
      aria-label="Flame graph"
      tabIndex={0}
      onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      onKeyDown={onKeyDown}
      onBlur={() => cursor.place(null)}
    >
      <div class="flame-rows" style={{ height: heightOfRows(tree, zoom) }}>
        <canvas
          ref={canvas}
          class={active ? "on-frame" : undefined}
          style={{ width: `${width}px`, height: `${height}px` }}
          onPointerMove={(event) => {
            setPointer({ x: event.clientX, y: event.clientY });
            cursor.place(null);
          }}
          onPointerLeave={() => setPointer(null)}
          onClick={onClick}
        />
        {active && <Outline box={active} />}
      </div>
      {active && (
        <Tooltip
          at={
            pointer ?? { x: origin.x + active.x, y: origin.y + (active.row + 0.5) * ROW_HEIGHT - scrollTop }
          }
        >
          {isFrame(active) ? (
            <BoxSummary tree={tree} node={active.node} sites={sites} />
          ) : (
            <RestSummary tree={tree} rest={active} search={search} />
          )}
        </Tooltip>
      )}
    </div>
  );
}

/** With a row for the block below the deepest frame, if any callees were pruned. */
function heightOfRows(tree: Tree, node: number): string {
  return `${(tree.deepest[node]! + (tree.reply.pruned > 0 ? 2 : 1)) * ROW_HEIGHT}px`;
}

function reveal(scroller: HTMLElement | null, row: number, below: number): void {
  if (scroller) scroller.scrollTop = scrollToShow(row, below, scroller.scrollTop, scroller.clientHeight);
}

/** An element over the canvas, so that hovering repaints nothing. */
function Outline({ box }: { box: Box }) {
  const style = {
    left: `${Math.round(box.x)}px`,
    top: `${box.row * ROW_HEIGHT}px`,
    width: `${Math.max(2, Math.round(box.width) - 1)}px`,
    height: `${ROW_HEIGHT - 1}px`,
  };
  return <div class="flame-outline" style={style} />;
}
