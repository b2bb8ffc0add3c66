/** Draws laid-out boxes on the canvas. */
import { formatChange, formatShare, formatValue } from "../format";
import type { Theme } from "../state/theme";
import { colourOf, paletteOf, type Palette } from "./colours";
import { fitLabel } from "./label";
import { isFrame, ROW_HEIGHT, type Box } from "./layout";
import type { Matcher } from "./search";
import { frameAt, ROOT, sidesAt, type Tree } from "./tree";

const PADDING = 5;
const DOT_ROOM = 9;
const STRIPE_GAP = 7;
const FONT_SIZE = 11.5;
/** Makes an inlined frame paler, and stripes one that has gone. Labels are dark in both themes, so they only gain contrast. */
const WASH = "rgb(255 255 255 / 0.45)";

export interface Scene {
  tree: Tree;
  boxes: readonly Box[];
  matches: Matcher | null;
  /** The selected function's name. */
  selected: string;
  /** The names of the functions that have value sites. */
  sites: ReadonlySet<string>;
  theme: Theme;
  width: number;
  height: number;
  scrollTop: number;
}

function fillOf({ tree, matches }: Scene, box: Box, palette: Palette): string {
  if (matches) return matches(box.node, box.end) ? palette.match : palette.muted;
  if (box.kind === "ancestor") return palette.muted;
  return box.kind === "frame" ? colourOf(tree, box.node, palette) : palette.neutral;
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

  box(box: Box): void {
    const { context, scene, palette } = this;
    const x = this.snap(box.x);
    const y = this.snap(box.row * ROW_HEIGHT - scene.scrollTop);
    const width = this.snap(box.x + box.width) - x - (box.width > 3 ? 1 : 0);
    const fill = fillOf(scene, box, palette);
    context.fillStyle = fill;
    context.fillRect(x, y, width, ROW_HEIGHT - 1);
    if (!isFrame(box)) return;

    const frame = frameAt(scene.tree, box.node);
    if (frame.inlined && fill !== palette.muted && !scene.tree.reply.sides) {
      context.fillStyle = WASH;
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
    this.context.fillStyle = WASH;
    for (let at = 2; at + 2 < width; at += STRIPE_GAP) this.context.fillRect(x + at, y, 3, ROW_HEIGHT - 1);
  }

  /** The name, and at the far end its value if there is room for both. */
  private label(node: number, x: number, y: number, width: number): void {
    const { context, scene, charWidth } = this;
    const frame = frameAt(scene.tree, node);
    const room = Math.floor(width / charWidth);
    const name = fitLabel(frame.shortName, room);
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
  for (const box of scene.boxes) painter.box(box);
}
