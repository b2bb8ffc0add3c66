/** Draws laid-out boxes on the canvas. */
import { formatChange, formatShare, formatValue, plural } from "../format";
import type { Theme } from "../state/theme";
import { colourOf, paletteOf, type Palette } from "./colours";
import { fitLabel } from "./label";
import { ROW_HEIGHT, type Box, type FrameBox, type Rest } from "./layout";
import { matchedWidth, type Search } from "./search";
import { frameAt, ROOT, sidesAt, type Tree } from "./tree";

const PADDING = 5;
const DOT_ROOM = 9;
const STRIPE_GAP = 7;
const SMALL_FRAME = "small frame";
const FONT_SIZE = 11.5;
/** Makes an inlined frame paler, and stripes one that has gone. Labels are dark in both themes, so they only gain contrast. */
const PALE_OVERLAY = "rgb(255 255 255 / 0.45)";

export interface Scene {
  tree: Tree;
  boxes: readonly Box[];
  search: Search | null;
  /** The selected function's name. */
  selected: string;
  /** The names of the functions that have value sites. */
  sites: ReadonlySet<string>;
  theme: Theme;
  width: number;
  height: number;
  scrollTop: number;
}

function fillOf({ tree, search }: Scene, box: FrameBox, palette: Palette): string {
  if (search) return search.matches(box.node) ? palette.match : palette.muted;
  return box.kind === "ancestor" ? palette.muted : colourOf(tree, box.node, palette);
}

function describeValue(tree: Tree, node: number): string {
  const { unit, total } = tree.reply;
  const sides = sidesAt(tree, node);
  const value = tree.reply.nodes.total[node]!;
  const mark = tree.reply.total_interval === undefined ? "" : "≈";
  return sides
    ? formatChange(sides.total)
    : `${mark}${formatValue(value, unit)} · ${formatShare(value, total)}`;
}

class Painter {
  private readonly palette: Palette;
  /** The font is monospaced, so no label has to be measured. */
  private readonly charWidth: number;

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly scene: Scene,
    private readonly ratio: number,
  ) {
    this.palette = paletteOf(scene.theme);
    context.scale(ratio, ratio);
    context.font = `${FONT_SIZE}px ${this.palette.mono}`;
    context.textBaseline = "middle";
    context.lineWidth = 2;
    context.strokeStyle = this.palette.selected;
    this.charWidth = context.measureText("m").width;
  }

  /** To a device pixel, for sharp edges. */
  private snap(length: number): number {
    return Math.round(length * this.ratio) / this.ratio;
  }

  /** Fills a box, and gives its edges. One under a pixel wide gets a pixel or none, which evens out along a row. */
  private fill(box: Box, colour: string) {
    const x = this.snap(box.x);
    const y = this.snap(box.row * ROW_HEIGHT - this.scene.scrollTop);
    const width = this.snap(box.x + box.width) - x - (box.width > 3 ? 1 : 0);
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, ROW_HEIGHT - 1);
    return { x, y, width };
  }

  rest(rest: Rest): void {
    const { context, palette } = this;
    const { search } = this.scene;
    const { x, y, width } = this.fill(rest, search ? palette.muted : palette.neutral);
    const matched = search ? Math.min(width, this.snap(rest.x + matchedWidth(rest, search)) - x) : 0;
    if (matched > 0) {
      context.fillStyle = palette.match;
      context.fillRect(x, y, matched, ROW_HEIGHT - 1);
    }
    if (width < SMALL_FRAME.length * this.charWidth) return;

    const label = plural(rest.count, SMALL_FRAME);
    const labelWidth = label.length * this.charWidth + 2 * PADDING;
    // On whichever of its two colours has the room.
    const indent = matched >= labelWidth ? 0 : matched;
    context.fillStyle = search && matched < labelWidth ? palette.mutedText : palette.text;
    if (indent + labelWidth <= width) context.fillText(label, x + indent + PADDING, y + ROW_HEIGHT / 2);
  }

  frame(box: FrameBox): void {
    const { context, scene, palette } = this;
    const fill = fillOf(scene, box, palette);
    const { x, y, width } = this.fill(box, fill);
    const frame = frameAt(scene.tree, box.node);
    if (frame.inlined && fill !== palette.muted && !scene.tree.reply.sides) {
      context.fillStyle = PALE_OVERLAY;
      context.fillRect(x, y, width, ROW_HEIGHT - 1);
    }
    if (sidesAt(scene.tree, box.node)?.total.current === 0) this.stripes(x, y, width);
    if (box.node !== ROOT && frame.name === scene.selected)
      context.strokeRect(x + 1, y + 1, Math.max(0, width - 2), ROW_HEIGHT - 3);
    context.fillStyle = fill === palette.muted ? palette.mutedText : palette.text;
    const indent = scene.sites.has(frame.name) && width > DOT_ROOM + PADDING ? DOT_ROOM : 0;
    if (indent) {
      context.beginPath();
      context.arc(x + PADDING + 2.5, y + ROW_HEIGHT / 2 - 0.5, 2.5, 0, 2 * Math.PI);
      context.fill();
    }
    this.label(box.node, x + PADDING + indent, y + ROW_HEIGHT / 2, width - 2 * PADDING - indent);
  }

  /** For a frame that has gone, so that colour is not the only sign of it. */
  private stripes(x: number, y: number, width: number): void {
    this.context.fillStyle = PALE_OVERLAY;
    for (let at = 2; at + 2 < width; at += STRIPE_GAP) this.context.fillRect(x + at, y, 3, ROW_HEIGHT - 1);
  }

  /** The name, and at the far end its value if there is room for both. */
  private label(node: number, x: number, y: number, width: number): void {
    const { context, scene, charWidth } = this;
    const frame = frameAt(scene.tree, node);
    const room = Math.floor(width / charWidth);
    const name = fitLabel(frame.displayName, room);
    if (name === "") return;
    // The width limit holds in names whose glyphs are wider than the font's own.
    context.fillText(name, x, y, name.length * charWidth + 1);

    if (name.length + 6 > room) return;
    const value = describeValue(scene.tree, node);
    if (name.length + value.length + 3 > room) return;
    context.globalAlpha = 0.72;
    context.fillText(value, x + width - value.length * charWidth, y);
    context.globalAlpha = 1;
  }
}

export function paint(canvas: HTMLCanvasElement, scene: Scene): void {
  const ratio = devicePixelRatio;
  canvas.width = Math.round(scene.width * ratio);
  canvas.height = Math.round(scene.height * ratio);
  const context = canvas.getContext("2d");
  if (!context) return;
  const painter = new Painter(context, scene, ratio);
  for (const box of scene.boxes)
    if (box.kind === "rest") painter.rest(box);
    else painter.frame(box);
}
