/** The drawing and its pointer and keys. One canvas, as tall as the window onto the graph, holds the rows in view. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useShortcuts } from "../state/shortcuts";
import { useTheme } from "../state/theme";
import { navigate, useView } from "../state/useView";
import { Tooltip, type Point } from "../ui/Tooltip";
import { useSize } from "../ui/useSize";
import { BoxSummary } from "./BoxSummary";
import { boxAt, boxOf, forkRow, isFrame, layout, ROW_HEIGHT, scrollToShow, type Box } from "./layout";
import { paint } from "./paint";
import { matcher } from "./search";
import { frameAt, pathId, ROOT, type Tree } from "./tree";
import { useCursor } from "./useCursor";

/** How many rows of callees a zoom brings into view with its frame. */
const ROWS_BELOW_ZOOM = 8;

interface Props {
  tree: Tree;
  zoom: number;
  /** The names of the functions that have value sites. */
  sites: ReadonlySet<string>;
}

export function FlameGraph({ tree, zoom, sites }: Props) {
  const { search, function: selected } = useView();
  const theme = useTheme();
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [scrollTop, setScrollTop] = useState(0);
  const [pointer, setPointer] = useState<Point | null>(null);
  const cursor = useCursor(tree, zoom);

  const matches = useMemo(() => matcher(tree, search), [tree, search]);
  const boxes = useMemo(() => {
    const firstRow = Math.floor(scrollTop / ROW_HEIGHT);
    const lastRow = Math.floor((scrollTop + height) / ROW_HEIGHT);
    return layout(tree, { zoom, width, firstRow, lastRow });
  }, [tree, zoom, width, height, scrollTop]);

  useLayoutEffect(() => {
    if (canvas.current)
      paint(canvas.current, { tree, boxes, matches, selected, sites, theme, width, height, scrollTop });
  }, [tree, boxes, matches, selected, sites, width, height, scrollTop, theme]);

  // Runs for a new zoom, but not for the same frame in a refreshed tree: the reader may have scrolled.
  const zoomId = pathId(tree, zoom);
  const zoomRow = tree.depth[zoom]!;
  useLayoutEffect(() => {
    reveal(scroller.current, zoomRow, ROWS_BELOW_ZOOM);
    if (zoom === ROOT) reveal(scroller.current, forkRow(tree), ROWS_BELOW_ZOOM);
    // eslint-disable-next-line react-hooks/exhaustive-deps
  }, [zoomId, zoomRow]);

  useShortcuts({
    flame() {
      scroller.current?.focus();
      setPointer(null);
      cursor.place(zoom);
      reveal(scroller.current, zoomRow, 0);
    },
  });

  function choose(node: number, andZoom: boolean) {
    navigate({ function: frameAt(tree, node).name, ...(andZoom && { zoom: pathId(tree, node) }) });
  }

  const origin = canvas.current?.getBoundingClientRect() ?? { x: 0, y: 0 };
  const boxUnder = ({ x, y }: Point) => boxAt(boxes, x - origin.x, y - origin.y + scrollTop);

  function onClick(event: MouseEvent) {
    const box = boxAt(boxes, event.offsetX, event.offsetY + scrollTop);
    if (box && isFrame(box)) choose(box.node, !event.shiftKey);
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

  const cursorBox = cursor.node === null ? undefined : boxOf(tree, zoom, width, cursor.node);
  const active = pointer ? boxUnder(pointer) : cursorBox;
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
          class={active && isFrame(active) ? "on-frame" : undefined}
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
          <BoxSummary tree={tree} box={active} sites={sites} />
        </Tooltip>
      )}
    </div>
  );
}

function heightOfRows(tree: Tree, node: number): string {
  return `${(tree.deepest[node]! + 1) * ROW_HEIGHT}px`;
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
