/** What colour a frame is. */
import { themeToken, type Theme } from "../state/theme";
import { frameAt, ROOT, sidesAt, type Tree } from "./tree";

/** Where the agent puts time that belongs to no code that it could find. */
const MARKERS = new Set(["[truncated]", "[blocked]", "[unsampled]", "[unknown]", "[emberline]"]);
const LIBRARY = /\.so($|\.)|^\[/;
/** Apart from the program's own warm colours, and from the violet of a match. */
const LIBRARY_HUES = [68, 95, 130, 160, 182, 200, 218];
const SHADES = 3;

function readPalette() {
  const list = (name: string) => themeToken(name).split(/\s+/);
  const [saturation, lightness] = list("flame-library").map(Number);
  return {
    frames: list("flame-frames"),
    libraries: LIBRARY_HUES.map((hue) =>
      Array.from({ length: SHADES }, (_, shade) => `hsl(${hue} ${saturation}% ${lightness! + 3 * shade}%)`),
    ),
    more: list("flame-more"),
    less: list("flame-less"),
    neutral: themeToken("flame-neutral"),
    muted: themeToken("flame-muted"),
    match: themeToken("flame-match"),
    selected: themeToken("flame-selected"),
    text: themeToken("flame-text"),
    mutedText: themeToken("text-2"),
    mono: themeToken("mono"),
  };
}
export type Palette = ReturnType<typeof readPalette>;

const palettes: Partial<Record<Theme, Palette>> = {};

/** Of the theme that is in use. Reading one makes the browser lay the page out, so it is kept. */
export function paletteOf(theme: Theme): Palette {
  return (palettes[theme] ??= readPalette());
}

function hash(text: string): number {
  let sum = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum ^ text.charCodeAt(i), 0x01000193);
  return sum >>> 8;
}

/** A module has one hue and a function one shade of it, wherever and whenever they appear. */
export function colourOf(tree: Tree, node: number, palette: Palette): string {
  const sides = sidesAt(tree, node);
  if (sides) {
    const strength = strengthOfChange(sides.total.base, sides.total.current, tree.reply.total / 2);
    const steps = strength > 0 ? palette.more : palette.less;
    return steps[Math.round(Math.abs(strength) * steps.length) - 1] ?? palette.neutral;
  }
  const { name, shortName, module } = frameAt(tree, node);
  if (node === ROOT || MARKERS.has(name)) return palette.neutral;
  const shades = LIBRARY.test(module)
    ? palette.libraries[hash(module.replace(/\.so.*/, "")) % palette.libraries.length]!
    : palette.frames;
  return shades[hash(shortName) % shades.length]!;
}

/** A difference of less than this share of the whole is mostly noise, and is drawn paler. */
const NOISE_SHARE = 0.02;

/** From -1, for a frame that has gone, to 1 for a new one. */
export function strengthOfChange(base: number, current: number, whole: number): number {
  const change = current - base;
  if (change === 0) return 0;
  const relative = Math.abs(change) / Math.max(Math.abs(base), Math.abs(current));
  return (
    Math.sign(change) *
    Math.min(1, 1.5 * relative) *
    Math.min(1, Math.sqrt(Math.abs(change / whole) / NOISE_SHARE))
  );
}
