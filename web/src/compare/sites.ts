/** The same value site on both sides. */
import type { Pair, ValueSite } from "#replies";

const MAX_VALUES = 4;
/** If the frequent values are less than this of a site of integers, its histogram says more. */
const TELLING_SHARE = 0.5;

export interface SitePair {
  base: ValueSite;
  current: ValueSite;
  /** Those whose shares moved most. Shares are of the certain counts. */
  values: { value: string; share: Pair }[];
}

/** Lines move between builds, so a site with a location is known by its name up to there. */
const identity = ({ name, kind, location }: ValueSite) =>
  `${kind} ${location ? name.replace(/( at \S+|\+0x\w+)$/, "") : name}`;

function shares({ top, count }: ValueSite): Map<string, number> {
  return new Map(top.map((each) => [each.value, (each.count - each.error) / count]));
}

function pairValues(base: ValueSite, current: ValueSite): SitePair["values"] {
  const [before, after] = [shares(base), shares(current)];
  const names = new Map(
    [...base.top, ...current.top].map((each) => [each.value, each.display_name ?? each.short_name]),
  );
  const moved = ({ share }: SitePair["values"][number]) => Math.abs(share.current - share.base);
  const values = [...new Set([...after.keys(), ...before.keys()])]
    .map((value) => ({
      value: names.get(value) ?? value,
      share: { base: before.get(value) ?? 0, current: after.get(value) ?? 0 },
    }))
    .sort((a, b) => moved(b) - moved(a))
    .slice(0, MAX_VALUES);
  const shown = values.reduce((sum, { share }) => sum + Math.max(share.base, share.current), 0);
  return current.buckets.length > 0 && shown < TELLING_SHARE ? [] : values;
}

/** The most that the share of any value, or any bucket, has moved. */
function distance({ base, current, values }: SitePair): number {
  const shareOf = (site: ValueSite, from: string | null) =>
    (site.buckets.find((bucket) => bucket.from === from)?.count ?? 0) / site.count;
  const buckets = current.buckets.map(({ from }) => ({
    base: shareOf(base, from),
    current: shareOf(current, from),
  }));
  return Math.max(
    0,
    ...[...buckets, ...values.map(({ share }) => share)].map((share) => Math.abs(share.current - share.base)),
  );
}

/** Those that moved most come first. Several sites of one identity are paired in the order given, which is by size. */
export function pairSites(baseSites: readonly ValueSite[], currentSites: readonly ValueSite[]): SitePair[] {
  const waiting = [...baseSites];
  const pairs = currentSites.flatMap((current) => {
    const index = waiting.findIndex((site) => identity(site) === identity(current));
    return index < 0
      ? []
      : waiting.splice(index, 1).map((base) => ({ base, current, values: pairValues(base, current) }));
  });
  return pairs.sort((a, b) => distance(b) - distance(a));
}
