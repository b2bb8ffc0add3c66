/** What a value site saw: in all, or under one caller. */
import type { Distribution, ValueSite } from "#replies";
import { formatCount, formatExact, formatShare } from "../format";
import { Meter } from "../ui/Costs";
import { ShortList } from "../ui/ShortList";
import { sizeBins, unitOf } from "./bins";
import { Histogram } from "./Histogram";

/** Below this, estimated counts say less than the histogram does. */
const FREQUENT_SHARE = 0.05;

export function Frequent({ of: { top, floor, count, buckets } }: { of: Distribution }) {
  const most = top[0]?.count ?? floor;
  if (buckets.length > 0 && floor > 0 && most < FREQUENT_SHARE * count)
    return <p class="note">No one value is more than {formatShare(most, count)} of them.</p>;
  return (
    <>
      <p class="note column-names" aria-hidden="true">
        <span>Value</span>
        <span class="number">Times</span>
        <span class="share">Share</span>
      </p>
      <ShortList label="Most frequent values" items={top}>
        {(each) => <TopValue key={each.value} top={each} whole={count} />}
      </ShortList>
      {floor > 0 && (
        <p class="note">
          Beyond the top {top.length}: at most {formatExact(floor)} each.
        </p>
      )}
    </>
  );
}

/** On the axis of the whole site, so that callers' histograms can be compared by eye. */
export function Sizes({ of: { buckets }, site }: { of: Distribution; site: ValueSite }) {
  if (buckets.length === 0) return null;
  const axis = site.buckets.map(({ from }) => ({ from, count: 0 }));
  return <Histogram label="Values by size" bins={sizeBins([...axis, ...buckets], unitOf(site))} />;
}

/** An inexact count is shown as its bounds: the solid bar is certain, and the pale one may be. */
function TopValue({ top, whole }: { top: ValueSite["top"][number]; whole: number }) {
  const { value, count, error } = top;
  const least = count - error;
  const bounds = (format: (n: number) => string) => [...new Set([format(least), format(count)])].join(" – ");
  return (
    <li>
      <span class="name" title={value}>
        {value === "" ? <span class="unknown">empty</span> : (top.display_name ?? top.short_name ?? value)}
      </span>
      <span class="number" title={`Seen ${bounds(formatExact)} times`}>
        {bounds(formatCount)}
      </span>
      <small class="share">
        {error > 0 && "≤"}
        {formatShare(count, whole)}
      </small>
      <Meter part={least} upTo={count} whole={whole} />
    </li>
  );
}
