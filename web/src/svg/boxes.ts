/** How a box looks, and what its tooltip says. */
import { fitLabel } from "../flame/label";
import { isFrame, ROW_HEIGHT, type Box } from "../flame/layout";
import { matchedWidth, type Search } from "../flame/search";
import { frameAt, ROOT } from "../flame/tree";
import { formatShare, formatValue, plural } from "../format";
import { html, svg } from "./elements";
import type { Profile } from "./profile";

/** As in server/export/svg.c. */
export const HEADER_HEIGHT = 56;
const PADDING = 5;
/** Of a monospaced font at 11.5 px. */
const CHARACTER_WIDTH = 7;
const MAX_TOOLTIP_NAME = 1000;
const [NEUTRAL, MUTED, MATCH] = ["#dcd8d2", "#eeece9", "#c9aef9"];

function fillOf(profile: Profile, box: Box, search: Search | null): string {
  if (search) return isFrame(box) && search.matches(box.node) ? MATCH : MUTED;
  if (box.kind === "ancestor") return MUTED;
  return (box.kind === "frame" ? profile.colour(box.node) : null) ?? NEUTRAL;
}

/** An inner <svg> clips a label whose glyphs are wider than the font's own. */
export function drawBox(profile: Profile, box: Box, search: Search | null): SVGElement {
  const { displayName, inlined } = frameAt(profile.tree, box.node);
  const size = { width: box.width - (box.width > 3 ? 1 : 0), height: ROW_HEIGHT - 1 };
  const look = { rx: 2, fill: fillOf(profile, box, search), opacity: inlined && isFrame(box) ? 0.55 : 1 };
  const matched = search && !isFrame(box) ? matchedWidth(box, search) : 0;
  const label =
    isFrame(box) && fitLabel(displayName, Math.floor((box.width - 2 * PADDING) / CHARACTER_WIDTH));
  return svg(
    "svg",
    { class: box.kind, x: box.x, y: HEADER_HEIGHT + box.row * ROW_HEIGHT, ...size },
    svg("rect", { ...size, ...look }),
    matched > 0 ? svg("rect", { ...size, width: Math.min(matched, size.width), fill: MATCH }) : "",
    label ? svg("text", { x: PADDING, y: 14 }, label) : "",
  );
}

/** Such as "1.25 ms · 12.5% · 1,250,031 ns". The last part is exact. */
export function describeValue(profile: Profile, value: bigint): string {
  const { unit, total } = profile.tree.reply;
  const short = formatValue(profile.approximate(value), unit);
  const exact = unit === "count" ? profile.exact(value) : `${profile.exact(value)} ${unit}`;
  const share = formatShare(profile.approximate(value), total);
  return short === exact || value === 0n ? `${short} · ${share}` : `${short} · ${share} · ${exact}`;
}

export function describeBox(profile: Profile, box: Box): HTMLElement[] {
  if (!isFrame(box))
    return [html("p", {}, `${plural(box.count, "frame")} too narrow to draw. Click to zoom in.`)];
  const { name, displayName, module, inlined } = frameAt(profile.tree, box.node);
  const clip = (text: string) =>
    text.length > MAX_TOOLTIP_NAME ? `${text.slice(0, MAX_TOOLTIP_NAME)}…` : text;
  const notes = [name === displayName ? "" : name, module, inlined ? "inlined" : ""].filter(Boolean);
  const value = (label: string, values: bigint[]) =>
    html("p", {}, html("span", { class: "key" }, label), " ", describeValue(profile, values[box.node]!));
  return [
    html("h2", {}, clip(displayName)),
    ...notes.map((note) => html("p", { class: "note" }, clip(note))),
    value("Total", profile.total),
    ...(box.node === ROOT || profile.data.inverted ? [] : [value("Self", profile.self)]),
  ];
}
