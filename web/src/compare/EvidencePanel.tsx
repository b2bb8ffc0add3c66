/** One function on both sides: its calls and cost per call, its latency, and the values that it saw. */
import { useContext, useRef } from "preact/hooks";
import type { Change, CompareReply, LatencyReply, ValueSite } from "../api/replies";
import { api, type ApiRequest } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import { Histogram } from "../details/Histogram";
import { latencyBins, sizeBins, unitOf } from "../details/bins";
import { formatCount, formatDuration, formatShare, formatValue } from "../format";
import { Counting } from "../state/counting";
import { useShortcuts } from "../state/shortcuts";
import { useView } from "../state/useView";
import { baseOf, type View } from "../state/view";
import { Message } from "../ui/Message";
import { Loaded, Panel } from "../ui/Panel";
import { Swatch } from "../ui/Swatch";
import { Arrow, BeforeAndAfter } from "./BeforeAndAfter";
import { PairedBars } from "./PairedBars";
import { pairSites } from "./sites";
import { formatChance } from "./words";

const MAX_SITES = 4;

/** Undefined until both have answered. A function that one side lacks is an error there, and has no data. */
function useBothSides<T>(name: string, ask: (view: View) => ApiRequest<T>) {
  const view = { ...useView(), function: name };
  const sides = [useQuery(ask(baseOf(view))), useQuery(ask(view))] as const;
  const isPending = sides.some(({ data, error }) => data === undefined && error === undefined);
  return isPending ? undefined : { base: sides[0].data, current: sides[1].data };
}

export function EvidencePanel({ comparison }: { comparison: Query<CompareReply> }) {
  const name = useView().function || comparison.data?.changes[0]?.name;
  const change = comparison.data?.changes.find((each) => each.name === name);
  const counting = useContext(Counting);
  const scroller = useRef<HTMLDivElement>(null);
  useShortcuts({ details: () => scroller.current?.focus() });

  const tools = name && (
    <>
      <span class="name subject" title={name}>
        {change?.short_name ?? name}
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
              {change ? <Cost change={change} unit={reply.unit} /> : <OtherCost name={name} reply={reply} />}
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

function Cost({ change: { cost, split, partial, p, significant }, unit }: { change: Change; unit: string }) {
  const format = (value: number) => formatValue(value, unit);
  const signed = (value: number) => `${value < 0 ? "−" : "+"}${format(Math.abs(value))}`;
  return (
    <section aria-label="Cost">
      <h3>Cost</h3>
      <dl class="pairs">
        <BeforeAndAfter name="Total" pair={cost} format={format} />
        {split && (
          <BeforeAndAfter
            name="Calls"
            pair={split.calls}
            format={(calls) => formatCount(Number(calls.toPrecision(3)))}
          />
        )}
        {split && <BeforeAndAfter name="Per call" pair={split.per_call} format={format} />}
      </dl>
      <p class="note">
        {split
          ? `The number of calls accounts for ${signed(split.from_calls)}, and the cost of each for ${signed(split.from_per_call)}.`
          : partial
            ? "Its counts are partial, so there is no telling more calls from slower ones."
            : "To tell more calls from slower ones, both sides must count its calls."}
      </p>
      <p class="note">
        {significant ? "Significant" : "May be noise"}: {formatChance(p)}.
      </p>
    </section>
  );
}

function OtherCost({ name, reply }: { name: string; reply: CompareReply }) {
  const sides = useBothSides(name, api.function);
  const scaled = (side: "base" | "current") => {
    const found = sides?.[side];
    return found?.total ? (found.function.total / found.total) * reply[side].total : 0;
  };
  return (
    <section aria-label="Cost">
      <h3>Cost</h3>
      {sides && (
        <dl class="pairs">
          <BeforeAndAfter
            name="Total"
            pair={{ base: scaled("base"), current: scaled("current") }}
            format={(value) => formatValue(value, reply.unit)}
          />
        </dl>
      )}
      <p class="note">
        No change starts here. Any that it has is small, or comes from its callers or callees.
      </p>
    </section>
  );
}

function Latencies({ name }: { name: string }) {
  const { base, current } = useBothSides(name, api.latency) ?? {};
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
  const sides = useBothSides(name, api.values);
  return (
    <>
      {pairSites(sides?.base?.sites ?? [], sides?.current?.sites ?? [])
        .slice(0, MAX_SITES)
        .map((pair, index) => (
          <section key={index} aria-label={pair.current.name}>
            <h3 class="name">{pair.current.name}</h3>
            {pair.values.length > 0 ? (
              <ol class="ranking">
                {pair.values.map(({ value, share }) => (
                  <li key={value}>
                    <span class="name">{value}</span>
                    <Arrow pair={share} format={(part) => formatShare(part, 1)} />
                    <PairedBars pair={share} />
                  </li>
                ))}
              </ol>
            ) : (
              <Sizes base={pair.base} current={pair.current} />
            )}
          </section>
        ))}
    </>
  );
}

function Sizes({ base, current }: { base: ValueSite; current: ValueSite }) {
  if (base.buckets.length === 0 || current.buckets.length === 0)
    return <p class="note">No value is frequent.</p>;
  return <Histogram label="Values by size" bins={sizeBins(current.buckets, unitOf(current), base.buckets)} />;
}
