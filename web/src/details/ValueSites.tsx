import type { ValueSite, ValuesReply } from "../api/replies";
import { formatCount, formatExact, formatShare, plural } from "../format";
import { AtLeast, Inherited, Meter } from "../ui/Costs";
import { FunctionLink } from "../ui/FunctionLink";
import { Warning } from "../ui/Message";
import { ShortList } from "../ui/ShortList";
import { SourceLine } from "../ui/SourceLine";
import { sizeBins, unitOf } from "./bins";
import { Histogram } from "./Histogram";

const MAX_FUNCTIONS = 3;
/** Below this, estimated counts say less than the histogram does. */
const FREQUENT_SHARE = 0.05;

export function ValueSites({ reply }: { reply: ValuesReply }) {
  const { sites, site_count: count, partial } = reply;
  const lost = reply.lost_values > 0 && (
    <p class="note">
      Agents lost {plural(reply.lost_values, "value")} for lack of memory, so any count may be too low.
    </p>
  );
  if (sites.length === 0)
    return (
      lost || (
        <p class="note">
          No values were recorded. Add <code>EMBER_VALUE</code>, <code>EMBER_TEXT</code> or{" "}
          <code>EMBER_TARGET</code> to see what the code runs with, or with no change to it, try{" "}
          <code>emberline run --heap</code>.
        </p>
      )
    );
  return (
    <>
      {lost}
      {partial && <Warning>Values from while this function was not counted are under its callers.</Warning>}
      {sites.map((site, index) => (
        // Two files can each have a static function of one name.
        <Site key={`${site.name} ${index}`} site={site} />
      ))}
      {reply.has_uncounted && <Inherited />}
      {count > sites.length && (
        <p class="note">
          And {plural(count - sites.length, "quieter site")}. Select a function to see only its own.
        </p>
      )}
    </>
  );
}

function Place({ site: { location, functions } }: { site: ValueSite }) {
  const shown = location ? [location] : functions.slice(0, MAX_FUNCTIONS);
  const others = location ? 0 : functions.length - MAX_FUNCTIONS;
  if (shown.length === 0) return null;
  return (
    <p class="note recorded-in">
      in
      {shown.map((fn) => (
        <FunctionLink key={fn.name} to={fn} />
      ))}
      {others > 0 && `and ${formatCount(others)} more`}
      {location?.file && <SourceLine file={location.file} line={location.line} />}
    </p>
  );
}

/** Each caller, with the value that it leads to most. */
function Callers({ site }: { site: ValueSite }) {
  return (
    <details>
      <summary class="note">By caller</summary>
      <ShortList label="By caller" items={site.callers}>
        {({ top: [first], ...caller }) => (
          <li key={caller.name}>
            <FunctionLink to={caller} />
            {first && (
              <small class="leading" title={first.value}>
                <span class="name">{first.short_name ?? first.value}</span> {first.error > 0 && "≤"}
                {formatShare(first.count, caller.count)}
              </small>
            )}
            <span class="number">
              {caller.partial && <AtLeast />}
              {formatCount(caller.count)}
            </span>
            <Meter part={caller.count} whole={site.count} />
          </li>
        )}
      </ShortList>
    </details>
  );
}

function Frequent({ site: { top, floor, count, buckets } }: { site: ValueSite }) {
  const most = top[0]?.count ?? floor;
  if (buckets.length > 0 && floor > 0 && most < FREQUENT_SHARE * count)
    return <p class="note">No one value is more than {formatShare(most, count)} of them.</p>;
  return (
    <>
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

function Site({ site }: { site: ValueSite }) {
  return (
    <article class="site" aria-label={site.name}>
      <header>
        <h4 class="name" title={site.name}>
          {site.location ? site.name.slice(0, site.name.indexOf(" in ")) : site.name}
        </h4>
        <span class="badge">{unitOf(site) || site.kind}</span>
        <span class="spacer" />
        <small title={formatExact(site.count)}>{plural(site.count, "value")}</small>
      </header>
      <Place site={site} />
      <Frequent site={site} />
      {site.buckets.length > 0 && (
        <Histogram label="Values by size" bins={sizeBins(site.buckets, unitOf(site))} />
      )}
      {site.callers.length > 1 && <Callers site={site} />}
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
