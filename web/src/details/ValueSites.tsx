import type { ValueSite } from "../api/replies";
import { formatCount, formatExact, formatShare, plural } from "../format";
import { Meter } from "../ui/Costs";
import { FunctionLink } from "../ui/FunctionLink";
import { ShortList } from "../ui/ShortList";
import { sizeBins } from "./bins";
import { Histogram } from "./Histogram";

const MAX_FUNCTIONS = 3;

export function ValueSites({ sites }: { sites: readonly ValueSite[] }) {
  if (sites.length === 0)
    return (
      <p class="note">
        No values were recorded. Add <code>EMBER_VALUE</code>, <code>EMBER_TEXT</code> or{" "}
        <code>EMBER_TARGET</code> to see what the code runs with.
      </p>
    );
  return (
    <>
      {sites.map((site) => (
        <Site key={`${site.kind} ${site.name}`} site={site} />
      ))}
    </>
  );
}

function Site({ site }: { site: ValueSite }) {
  const others = site.functions.length - MAX_FUNCTIONS;
  return (
    <article class="site" aria-label={site.name}>
      <header>
        <h4 class="name" title={site.name}>
          {site.name}
        </h4>
        <span class="badge">{site.kind}</span>
        <span class="spacer" />
        <small title={formatExact(site.count)}>{plural(site.count, "value")}</small>
      </header>
      {site.functions.length > 0 && (
        <p class="note recorded-in">
          in
          {site.functions.slice(0, MAX_FUNCTIONS).map((fn) => (
            <FunctionLink key={fn.name} to={fn} />
          ))}
          {others > 0 && `and ${formatCount(others)} more`}
        </p>
      )}
      <ShortList label="Most frequent values" items={site.top}>
        {(top) => <TopValue key={top.value} top={top} whole={site.count} />}
      </ShortList>
      {site.floor > 0 && (
        <p class="note">
          Beyond the top {site.top.length}: at most {formatExact(site.floor)} each.
        </p>
      )}
      {site.buckets.length > 0 && <Histogram label="Values by size" bins={sizeBins(site.buckets)} />}
    </article>
  );
}

/** An inexact count is shown as its bounds: the solid bar is certain, and the pale one may be. */
function TopValue({ top, whole }: { top: ValueSite["top"][number]; whole: number }) {
  const { value, count, error } = top;
  const least = count - error;
  const bounds = (format: (n: number) => string) => [...new Set([format(least), format(count)])].join(" – ");
  return (
    <li>
      <span class="name" title={value}>
        {value === "" ? <span class="unknown">empty</span> : (top.short_name ?? value)}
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
