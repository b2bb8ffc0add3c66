/** The comparison that a deploy stands for, and its name. The server finds deploys and picks their sides. */
import type { Deploy } from "#replies";
import { withLabel, withoutLabels } from "../state/matchers";
import { spanToRange, type Span } from "../state/range";
import { NO_BASE, type View } from "../state/view";

/** A side that is off the screen gets at least this much, so that a slow agent has uploads in it. */
const LEAST_MS = 15 * 60_000;

/** The labels among which deploys are looked for: a filter on these two would hide a side. */
export const withoutVersionLabels = (match: string) => withoutLabels(match, ["version", "build"]);

/** Where in `shown` the side ran or, if it had stopped by the middle of that, its last stretch of that length. */
function partOf(side: Span, shown: Span): Span {
  const length = shown.until_ms - shown.from_ms;
  // A filter on the old version ends the chart before the new one begins.
  if (side.from_ms >= shown.until_ms) return side;
  const until = Math.min(side.until_ms, shown.until_ms);
  const from = until > shown.from_ms + length / 2 ? shown.from_ms : until - Math.max(length, LEAST_MS);
  return { from_ms: Math.max(side.from_ms, from), until_ms: until };
}

/** A range such as the last hour has the same odd milliseconds at both ends. */
function wholeSeconds({ from_ms, until_ms }: Span): Span {
  const excess = until_ms - from_ms >= 60_000 && from_ms % 1000 === until_ms % 1000 ? from_ms % 1000 : 0;
  return { from_ms: from_ms - excess, until_ms: until_ms - excess };
}

/** Each side gets a range of its own, so that narrowing one does not empty the other. */
export function compareDeploy(match: string, deploy: Deploy, onScreen: Span): Partial<View> {
  const shown = wholeSeconds(onScreen);
  const current = partOf(deploy.current, shown);
  const base = spanToRange(partOf(deploy.base, current.until_ms <= shown.from_ms ? current : shown));
  return {
    ...NO_BASE,
    ...spanToRange(current),
    match: withLabel(withoutVersionLabels(match), deploy.label, deploy.current.value),
    base_match: withLabel(withoutVersionLabels(match), deploy.label, deploy.base.value),
    base_from: base.from,
    base_until: base.until,
    function: "",
    zoom: "",
  };
}

/** Cuts long hashes as git does. */
export const shortVersion = (value: string) =>
  value.replace(/(?=\d*[a-f])[\da-f]{12,}/g, (hash) => hash.slice(0, 7));

export function describeDeploy({ current, base }: Deploy): string {
  const name = shortVersion(current.value) === shortVersion(base.value) ? String : shortVersion;
  return `Compare ${name(current.value)} with ${name(base.value)}`;
}
