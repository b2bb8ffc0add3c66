/** The script of an exported SVG. It replaces the fixed drawing with one that zooms and searches. */
import { boxAt, layout, ROW_HEIGHT, type Box, type Rest } from "../flame/layout";
import { Search } from "../flame/search";
import { ROOT } from "../flame/tree";
import { RANGE_CALLEES } from "../flame/zoom";
import { describeBox, describeValue, drawBox, HEADER_HEIGHT } from "./boxes";
import { html, svg } from "./elements";
import { Profile, type Embedded } from "./profile";
import "./style.css";

const MARGIN = 12;
/** Drawn above and below the window. A profile can be 10,000 frames deep. */
const SPARE_ROWS = 60;
const TOOLTIP_GAP = 14;

const root = document.documentElement;
const textOf = (selector: string) => root.querySelector(selector)!.textContent;
const profile = new Profile(JSON.parse(textOf("metadata")) as Embedded);
const { tree } = profile;

const drawing = svg("g", { id: "drawing", transform: `translate(${MARGIN})` });
const search = html("input", { type: "search", placeholder: "Search (/)", "aria-label": "Search functions" });
const matched = html("output");
const reset = html("button", {}, "Reset zoom");
const next = html("button", {}, "Smaller frames");
const tooltip = html("div", { role: "tooltip", hidden: "" });
const heading = html(
  "div",
  {},
  html("h1", {}, textOf("title")),
  html("p", { class: "note" }, textOf("desc")),
);
/** Covers the window, wherever that has scrolled to. */
const overlay = svg(
  "foreignObject",
  { width: "100%" },
  html("header", {}, heading, matched, reset, search),
  tooltip,
);

let zoom = ROOT;
/** If there are any, the zoomed frame's callees that fill the width. */
let callees: number[] | undefined;
/** Those of the same block that are smaller still. */
let smaller: number[] = [];
let matches: Search | null = null;
let boxes: Box[] = [];
let drawnAt = 0;

function draw(): void {
  const height = HEADER_HEIGHT + (tree.deepest[zoom]! + 1) * ROW_HEIGHT + MARGIN;
  root.setAttribute("height", String(Math.max(height, innerHeight)));
  overlay.setAttribute("height", String(innerHeight));
  drawnAt = scrollY;
  boxes = layout(tree, {
    zoom,
    callees,
    width: root.getBoundingClientRect().width - 2 * MARGIN,
    firstRow: scrollY / ROW_HEIGHT - SPARE_ROWS,
    lastRow: (scrollY + innerHeight) / ROW_HEIGHT + SPARE_ROWS,
  });
  drawing.replaceChildren();
  for (const box of boxes) drawing.append(drawBox(profile, box, matches));
  reset.hidden = zoom === ROOT && !callees;
  if (smaller.length > 0) reset.before(next);
  else next.remove();
}

/** To a frame, or to the first of some of its callees. */
function zoomTo(node: number, ranked?: number[]): void {
  zoom = node;
  callees = ranked?.slice(0, RANGE_CALLEES).sort((a, b) => a - b);
  smaller = ranked?.slice(RANGE_CALLEES) ?? [];
  tooltip.hidden = true;
  draw();
}

function zoomInto(rest: Rest): void {
  const match = matches?.nodeIn(rest);
  const ranked = [...rest.narrow].sort((a, b) => tree.weight[b]! - tree.weight[a]!);
  if (match) zoomTo(match);
  else zoomTo(rest.node, rest.node === zoom ? [...ranked, ...smaller] : ranked);
}

function find(text: string): void {
  search.value = text;
  matches = text.trim() ? new Search(tree, text.trim()) : null;
  if (!matches) matched.textContent = "";
  else if (!matches.hasMatch) matched.textContent = "No match";
  else matched.textContent = `Matched ${describeValue(profile, profile.matchedTotal(matches))}`;
  draw();
}

function boxUnder({ pageX, pageY, clientY }: MouseEvent): Box | undefined {
  return clientY < HEADER_HEIGHT ? undefined : boxAt(boxes, pageX - MARGIN, pageY - HEADER_HEIGHT);
}

function showTooltip(event: MouseEvent): void {
  const box = boxUnder(event);
  tooltip.hidden = !box;
  if (!box) return;
  tooltip.replaceChildren(...describeBox(profile, box));
  const place = (at: number, size: number, room: number) =>
    `${at + size + 2 * TOOLTIP_GAP < room ? at + TOOLTIP_GAP : Math.max(0, at - size - TOOLTIP_GAP)}px`;
  tooltip.style.left = place(event.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = place(event.clientY, tooltip.offsetHeight, innerHeight);
}

root.addEventListener("mousemove", showTooltip);
root.addEventListener("mouseleave", () => (tooltip.hidden = true));
root.addEventListener("click", (event) => {
  const box = boxUnder(event);
  if (box?.kind === "rest") zoomInto(box);
  else if (box) zoomTo(box.node);
});
next.addEventListener("click", () => zoomTo(zoom, smaller));
reset.addEventListener("click", () => zoomTo(ROOT));
search.addEventListener("input", () => find(search.value));
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && search.value) find("");
  else if (event.key === "Escape") zoomTo(ROOT);
  else if (event.key === "/" && event.target !== search) search.focus({ preventScroll: true });
  else return;
  event.preventDefault();
});
addEventListener("resize", draw);
addEventListener("scroll", () => {
  overlay.setAttribute("y", String(scrollY));
  if (Math.abs(scrollY - drawnAt) > (SPARE_ROWS * ROW_HEIGHT) / 2) draw();
});

root.setAttribute("width", "100%");
root.querySelector("#drawing")!.replaceWith(drawing, overlay);
find(profile.data.search);
