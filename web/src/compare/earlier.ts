/** What to compare a range with when there is no deploy to go by. Both sides get data, if there is any. */
import type { Service } from "#replies";
import { spanToRange, type Span } from "../state/range";
import { NO_BASE, type View } from "../state/view";

/** What the view's service has in a span, under the view's labels. Undefined if no upload starts there. */
export type FindUploads = (span: Span) => Promise<(Span & { uploads: number }) | undefined>;

/** In the year 9999. */
const ALL_TIME = { from_ms: 0, until_ms: 253_402_000_000_000 };
const WIDENING = 4;

const lengthOf = ({ from_ms, until_ms }: Span) => until_ms - from_ms;

function between(base: Span, current: Span): Partial<View> {
  const { from, until } = spanToRange(base);
  return { ...NO_BASE, ...spanToRange(current), base_from: from, base_until: until, zoom: "" };
}

/** As long a span as `shown`, up to the end of the data before it; a longer one if no upload starts in that. */
async function spanBefore(shown: Span, findUploads: FindUploads): Promise<Span | undefined> {
  const earlier = shown.from_ms > 0 && (await findUploads({ from_ms: 0, until_ms: shown.from_ms }));
  if (!earlier) return undefined;
  const until_ms = Math.min(earlier.until_ms, shown.from_ms);
  for (let length = Math.max(lengthOf(shown), 1); ; length *= WIDENING) {
    const span = { from_ms: until_ms - length, until_ms };
    if (span.from_ms <= earlier.from_ms) return { ...span, from_ms: earlier.from_ms };
    if (await findUploads(span)) return span;
  }
}

/** The second half is made longer until an upload starts in it. */
async function halves(span: Span, findUploads: FindUploads): Promise<Partial<View> | undefined> {
  const data = await findUploads(span);
  if (!data || data.uploads < 2) return undefined;
  const until_ms = Math.min(data.until_ms, span.until_ms);
  for (let length = (until_ms - data.from_ms) / 2; length >= 1; length /= 2) {
    const second = { from_ms: data.from_ms + Math.floor(length), until_ms };
    if (await findUploads(second))
      return between({ from_ms: data.from_ms, until_ms: second.from_ms }, second);
  }
  return undefined;
}

/** A single file goes with the one that is nearest to it in time, under another name. */
function otherFile(name: string, shown: Span, services: readonly Service[]): Partial<View> | undefined {
  const files = services.filter(({ uploads }) => uploads === 1);
  const own = files.find((file) => file.name === name);
  const distance = ({ from_ms }: Service) => Math.abs(from_ms - shown.from_ms);
  const [nearest] = files
    .filter((file) => own && file !== own && file.default_metric === own.default_metric)
    .sort((a, b) => distance(a) - distance(b));
  return nearest && { ...between(nearest, shown), base_service: nearest.name };
}

export async function compareWithEarlier(
  view: Pick<View, "service" | "from">,
  shown: Span,
  findUploads: FindUploads,
  services: readonly Service[],
): Promise<Partial<View>> {
  const before = view.from ? await spanBefore(shown, findUploads) : undefined;
  if (before) return between(before, shown);
  return (
    (await halves(shown, findUploads)) ??
    (await halves(ALL_TIME, findUploads)) ??
    otherFile(view.service, shown, services) ??
    between({ from_ms: shown.from_ms - lengthOf(shown), until_ms: shown.from_ms }, shown)
  );
}

function daysEarlier(unixMs: number, days: number): number {
  const date = new Date(unixMs);
  return date.setDate(date.getDate() - days);
}

/** Ranges for the base, counted from the current side's. Days are local ones, since traffic follows those. */
export function basePresets(current: Span) {
  const noun = Math.round(lengthOf(current) / 60_000) === 60 ? "hour" : "range";
  const ending = (until_ms: number) => spanToRange({ from_ms: until_ms - lengthOf(current), until_ms });
  const same = { label: "The same range", from: "", until: "" };
  if (!(lengthOf(current) > 0)) return [same];
  return [
    same,
    { label: `The ${noun} before`, ...ending(current.from_ms) },
    { label: `This ${noun} yesterday`, ...ending(daysEarlier(current.until_ms, 1)) },
    { label: `This ${noun} last week`, ...ending(daysEarlier(current.until_ms, 7)) },
  ];
}
