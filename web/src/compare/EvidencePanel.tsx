/** One function on both sides: its calls and cost per call, its latency, and the values that it saw. */
import type { Change, ComparisonReply, LatencyReply, SiteShift } from "#replies";
import { useContext, useRef } from "preact/hooks";
import { api, type ApiRequest } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import { latencyBins, sizeBins, unitOf } from "../details/bins";
import { Histogram } from "../details/Histogram";
import { formatDuration, formatRoughly, formatShare, formatValue } from "../format";
import { useShortcuts } from "../state/shortcuts";
import { CountsCalls, useView } from "../state/useView";
import { baseOf, type View } from "../state/view";
import { Swatch } from "../ui/Icon";
import { displayName } from "../ui/Link";
import { Failure, Loading, Message } from "../ui/Message";
import { Loaded, Panel } from "../ui/Panel";
import { Arrow, BeforeAndAfter, PairedBars } from "./BeforeAndAfter";
import { describeBasis, formatPValue } from "./describe";

/** If the listed values are less than this share of a site of integers, its histogram says more. */
const LEAST_LISTED_SHARE = 0.5;

/** Nothing until both have answered. A side that lacks the function has no data, and that is no error. */
function useBothSides<T>(
  name: string,
  ask: (view: View) => ApiRequest<T>,
): { base?: T; current?: T; error?: string; isKnown?: true } {
  const view = { ...useView(), function: name };
  const sides = [useQuery(ask(baseOf(view))), useQuery(ask(view))] as const;
  const lacking = sides.filter(({ data, stale, isMissing }) => stale || (data === undefined && !isMissing));
  if (lacking.length > 0) return { error: lacking.find(({ error }) => error)?.error };
  return { base: sides[0].data, current: sides[1].data, isKnown: true };
}

export function EvidencePanel({ comparison }: { comparison: Query<ComparisonReply> }) {
  const name = useView().function || comparison.data?.changes[0]?.name;
  const change = comparison.data?.changes.find((each) => each.name === name);
  const counting = useContext(CountsCalls);
  const scroller = useRef<HTMLDivElement>(null);
  useShortcuts({ details: () => scroller.current?.focus() });

  const tools = name && (
    <>
      <span class="name subject" title={name}>
        {change ? displayName(change) : name}
      </span>
      {change && change.callers.length > 0 && (
        <span class="note name">under {change.callers.join(" ‹ ")}</span>
      )}
      <span class="spacer" />
      <span class="note key">
        <Swatch colour="base" /> base <Swatch colour="bar" /> current
      </span>
    </>
  );
  return (
    <Panel title="Evidence" area="table" tools={tools}>
      <Loaded query={comparison}>
        {(reply) =>
          name ? (
            <div key={name} ref={scroller} class="scroller evidence" tabIndex={0}>
              {change ? (
                <Cost change={change} reply={reply} />
              ) : (
                <OtherCost name={name} reply={reply} stale={comparison.stale} />
              )}
              {counting && <Latencies name={name} />}
              <Values name={name} />
            </div>
          ) : (
            <Message title="Select a frame to see it on both sides" />
          )
        }
      </Loaded>
    </Panel>
  );
}

function explain({ split, partial, cause }: Change, unit: string): string {
  const signed = (value: number) => `${value < 0 ? "−" : "+"}${formatValue(Math.abs(value), unit)}`;
  const howToCount = "count its calls on both sides: give emberline run or attach --count with its name.";
  if (split && cause === "unknown")
    return `Its counts are estimates, and too rough to tell more calls from slower ones. For exact ones, ${howToCount}`;
  if (split)
    return `${split.estimated ? "By estimated counts, the" : "The"} number of calls accounts for ${signed(split.from_calls)}, and the cost of each for ${signed(split.from_per_call)}.`;
  if (partial) return `Its counts are partial. To tell more calls from slower ones, ${howToCount}`;
  return unit === "ns" ? `To tell more calls from slower ones, ${howToCount}` : "";
}

function Cost({ change, reply }: { change: Change; reply: ComparisonReply }) {
  const { cost, split, p, significant } = change;
  const format = (value: number) => formatValue(value, reply.unit);
  const mark = split?.estimated ? ", estimated" : "";
  return (
    <section aria-label="Cost">
      <h3>Cost {describeBasis(reply)}</h3>
      <dl class="pairs">
        <BeforeAndAfter name="Total" pair={cost} format={format} />
        {change.measure === "self" && <BeforeAndAfter name="Own code" pair={change.self} format={format} />}
        {split && <BeforeAndAfter name={`Calls${mark}`} pair={split.calls} format={formatRoughly} />}
        {split && <BeforeAndAfter name={`Per call${mark}`} pair={split.per_call} format={format} />}
      </dl>
      <p class="note">{explain(change, reply.unit)}</p>
      <p class="note">{significant ? `Significant: ${formatPValue(p)}.` : "It may be noise."}</p>
    </section>
  );
}

/** Of a function that the comparison does not list. */
function OtherCost({ name, reply, stale }: { name: string; reply: ComparisonReply; stale: boolean }) {
  const sides = useBothSides(name, api.function);
  if (sides.error) return <Failure error={sides.error} />;
  if (!sides.isKnown || stale) return <Loading />;
  if (!sides.base && !sides.current) return <Message title="Neither side has this function" />;
  const rate = (side: "base" | "current", of: "total" | "calls") => {
    const found = sides[side];
    return found?.total ? ((found.function[of] ?? 0) / found.total) * reply[side].total : 0;
  };
  const pair = (of: "total" | "calls") => ({ base: rate("base", of), current: rate("current", of) });
  const isCounted = [sides.base, sides.current].every(
    (side) => side?.function.calls && !side.function.partial,
  );
  return (
    <section aria-label="Cost">
      <h3>Cost {describeBasis(reply)}</h3>
      <dl class="pairs">
        <BeforeAndAfter
          name="Total"
          pair={pair("total")}
          format={(value) => formatValue(value, reply.unit)}
        />
        {isCounted && reply.basis !== "process" && (
          <BeforeAndAfter name="Calls" pair={pair("calls")} format={formatRoughly} />
        )}
      </dl>
      {reply.note === null && (
        <p class="note">
          No significant change was traced to this function itself. Its total includes its callees.
        </p>
      )}
    </section>
  );
}

function Latencies({ name }: { name: string }) {
  const { base, current, error } = useBothSides(name, api.latency);
  if (error) return <Failure error={error} />;
  if (!base?.buckets.length || !current?.buckets.length) return null;
  const pair = (key: keyof LatencyReply & `p${number}_ns`) => ({
    base: base[key] ?? 0,
    current: current[key] ?? 0,
  });
  return (
    <section aria-label="Latency">
      <h3>Latency</h3>
      <dl class="pairs">
        <BeforeAndAfter name="p50" pair={pair("p50_ns")} format={formatDuration} />
        <BeforeAndAfter name="p99" pair={pair("p99_ns")} format={formatDuration} />
      </dl>
      <Histogram label="Calls by elapsed time" bins={latencyBins(current.buckets, base.buckets).bins} />
    </section>
  );
}

function Values({ name }: { name: string }) {
  const { data, error, isMissing, stale } = useQuery(api.compareValues({ ...useView(), function: name }));
  if (error && !isMissing) return <Failure error={error} />;
  if (!data || stale) return null;
  return data.sites.map((site, index) => (
    <section key={index} aria-label={site.name}>
      <h3 class="name">{site.name}</h3>
      <SiteValues site={site} />
    </section>
  ));
}

function SiteValues({ site }: { site: SiteShift }) {
  const { values, buckets, base_buckets } = site;
  const listed = values.reduce((sum, { share }) => sum + Math.max(share.base, share.current), 0);
  if (listed < LEAST_LISTED_SHARE && buckets.length > 0 && base_buckets.length > 0)
    return <Histogram label="Values by size" bins={sizeBins(buckets, unitOf(site), base_buckets)} />;
  if (values.length === 0) return <p class="note">No value is frequent.</p>;
  return (
    <ol class="ranking">
      {values.map(({ value, share }) => (
        <li key={value}>
          <span class="name">{value}</span>
          <Arrow pair={share} format={(part) => formatShare(part, 1)} />
          <PairedBars pair={share} />
        </li>
      ))}
    </ol>
  );
}
