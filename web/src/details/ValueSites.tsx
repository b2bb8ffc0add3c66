import type { ValueSite, ValuesReply } from "#replies";
import { formatCount, formatExact, plural } from "../format";
import { useView } from "../state/useView";
import { UncountedNote } from "../ui/Calls";
import { FunctionLink, ViewLink } from "../ui/Link";
import { Warning } from "../ui/Message";
import { unitOf } from "./bins";
import { ByCaller } from "./ByCaller";
import { Frequent, Sizes } from "./Distribution";
import { SourceLine } from "./Lines";

const MAX_FUNCTIONS = 3;

export function ValueSites({ reply }: { reply: ValuesReply }) {
  const { sites, site_count: count, partial } = reply;
  const lost = reply.lost_values > 0 && (
    <p class="note">
      Agents lost {plural(reply.lost_values, "value")} for lack of memory, so any count may be too low.
    </p>
  );
  return (
    <>
      {lost}
      {partial && <Warning>Values from while this function was not counted are under its callers.</Warning>}
      {sites.length === 0 && !lost && <NoValues elsewhere={reply.sites_elsewhere} />}
      {sites.map((site, index) => (
        // Two files can each have a static function of one name.
        <Site key={`${site.name} ${index}`} site={site} />
      ))}
      {reply.has_uncounted && sites.length > 0 && <UncountedNote />}
      {count > sites.length && (
        <p class="note">
          And {plural(count - sites.length, "quieter site")}. Select a function to see only its own.
        </p>
      )}
    </>
  );
}

/** `elsewhere` counts the sites that have nothing in the selected function. */
function NoValues({ elsewhere }: { elsewhere: number }) {
  const view = useView();
  return elsewhere > 0 ? (
    <p class="note">
      None can be traced to this function or its callees.{" "}
      <ViewLink to={{ ...view, function: "" }}>Show the service's {plural(elsewhere, "site")}</ViewLink>
    </p>
  ) : (
    <p class="note">
      No values were recorded in this selection. Add <code>EMBER_VALUE</code>, <code>EMBER_TEXT</code> or{" "}
      <code>EMBER_TARGET</code> to see what the code runs with, or with no change to it, try{" "}
      <code>emberline run --value FUNCTION:arg1</code> or <code>--heap</code>.
    </p>
  );
}

function RecordedIn({ site: { location, functions } }: { site: ValueSite }) {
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
      <RecordedIn site={site} />
      {site.has_other_callers && (
        <p class="note">From all its callers, since the selected function's calls are not counted.</p>
      )}
      <Frequent of={site} />
      <Sizes of={site} site={site} />
      {site.callers.length > 1 && <ByCaller site={site} />}
    </article>
  );
}
