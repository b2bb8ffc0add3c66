/** The side panel: all about the selected function, or with none selected, the service. */
import type { FunctionReply, Service } from "#replies";
import { useContext, useRef } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { isAbout } from "../probes/describe";
import { FunctionProbes } from "../probes/FunctionProbes";
import { ProbeList } from "../probes/ProbeList";
import { useProbes, type Probes } from "../probes/useProbes";
import { livenessOf } from "../state/liveness";
import { ALL_DATA, serverNow } from "../state/range";
import { useShortcuts } from "../state/shortcuts";
import { CountsCalls, navigate, useView } from "../state/useView";
import { HowToCount, lacksCount } from "../ui/Calls";
import { Costs, Inlined } from "../ui/Costs";
import { IconButton } from "../ui/Icon";
import { displayName, ViewLink } from "../ui/Link";
import { Loaded, Panel } from "../ui/Panel";
import { describePeak, Sparkline } from "../ui/Sparkline";
import { Latency } from "./Latency";
import { Lines } from "./Lines";
import { Neighbours } from "./Neighbours";
import { Overhead } from "./Overhead";
import { ValueSites } from "./ValueSites";

export function DetailsPanel({ service }: { service: Service | undefined }) {
  const { function: selected } = useView();
  const probes = useProbes(service !== undefined && livenessOf(service, serverNow()) !== "files");
  const scroller = useRef<HTMLDivElement>(null);
  useShortcuts({ details: () => scroller.current?.focus() });

  const tools = selected && (
    <>
      <span class="spacer" />
      <IconButton icon="close" label="Deselect the function" onClick={() => navigate({ function: "" })} />
    </>
  );
  // The key starts each function afresh, so that one's figures never show under another's name.
  return (
    <Panel title={selected ? "Selected function" : "Service"} area="details" tools={tools}>
      <div key={selected} ref={scroller} class="scroller details" tabIndex={0}>
        {selected ? <FunctionDetails probes={probes} /> : <ServiceDetails probes={probes} />}
      </div>
    </Panel>
  );
}

function ServiceDetails({ probes }: { probes: Probes | undefined }) {
  const values = useQuery(api.values(useView()));
  const counting = useContext(CountsCalls);
  return (
    <>
      <p class="note">
        Select a function for its callers, callees and {counting ? "latency" : "source lines"}.
      </p>
      {probes && <ProbeList probes={probes} shown={probes.probes} />}
      {counting ? <Overhead /> : <HowToCount canProbe={Boolean(probes)} />}
      <section>
        <h3>Values</h3>
        <Loaded query={values}>{(reply) => <ValueSites reply={reply} />}</Loaded>
      </section>
    </>
  );
}

function FunctionDetails({ probes }: { probes: Probes | undefined }) {
  const view = useView();
  const details = useQuery(api.function(view));
  const counting = useContext(CountsCalls);
  const values = useQuery(api.values(view));
  return (
    <Loaded query={details}>
      {(reply) => (
        <>
          <Summary reply={reply} probes={probes} />
          {probes && reply.function.module && <FunctionProbes probes={probes} fn={reply.function} />}
          {!isAbsent(reply) && <Trend />}
          {counting && <LatencySection hasRun={reply.function.total !== 0} />}
          {!isAbsent(reply) && (
            <>
              <Lines reply={reply} />
              <Neighbours reply={reply} side="callers" />
              <Neighbours reply={reply} side="callees" />
            </>
          )}
          <section>
            <h3>Values, here and in callees</h3>
            <Loaded query={values}>{(found) => <ValueSites reply={found} />}</Loaded>
          </section>
        </>
      )}
    </Loaded>
  );
}

/** With no samples and no calls, nothing is known of it: not where it is called from, nor whether it is counted. */
function isAbsent({ function: fn, callers, callees }: FunctionReply): boolean {
  return fn.total === 0 && fn.self === 0 && !fn.calls && callers.length + callees.length === 0;
}

function Absent({ metric }: { metric: string }) {
  const { from, until, match } = useView();
  return (
    <div class="absent">
      <p class="note">This selection has no {metric} data for this function.</p>
      {(from || until) && <button onClick={() => navigate(ALL_DATA)}>Show all data</button>}
      {match && <button onClick={() => navigate({ match: "" })}>Clear the label filter</button>}
    </div>
  );
}

function Trend() {
  const view = useView();
  const trend = useQuery(api.timeline(view, { function: view.function }));
  if (trend.data && (trend.data.series[0]?.points.length ?? 0) < 2) return null;
  return (
    <section aria-label="Trend">
      <h3>Its total over time</h3>
      <Loaded query={trend}>
        {(data) => (
          <>
            <Sparkline timeline={data} />
            <p class="note">
              {describePeak(data)}. <SplitLink />
            </p>
          </>
        )}
      </Loaded>
    </section>
  );
}

function LatencySection({ hasRun }: { hasRun: boolean }) {
  const latency = useQuery(api.latency(useView()));
  return (
    <section aria-label="Latency">
      <h3>Latency</h3>
      <Loaded query={latency}>{(data) => <Latency latency={data} hasRun={hasRun} />}</Loaded>
    </section>
  );
}

function Summary({ reply, probes }: { reply: FunctionReply; probes: Probes | undefined }) {
  const { function: fn, total, unit, metric } = reply;
  return (
    <section class="summary">
      <h3 class="name">
        {displayName(fn)}
        <Inlined if={fn.inlined} />
      </h3>
      {fn.name !== displayName(fn) && <p class="full-name name">{fn.name}</p>}
      {fn.module && <p class="note">{fn.module}</p>}
      {isAbsent(reply) ? <Absent metric={metric} /> : <Costs of={fn} whole={total} unit={unit} />}
      {lacksCount(fn) &&
        reply.aggregation === "sum" &&
        !probes?.probes.some((probe) => isAbout(probe, fn)) && (
          <HowToCount name={fn.short_name} canProbe={Boolean(probes)} />
        )}
    </section>
  );
}

/** Has the timeline show the selected function for each host, or for each of its groups. */
function SplitLink() {
  const view = useView();
  const by = view.by || "host";
  const values = useQuery(api.labels(view, by)).data ?? [];
  if (values.length < 2 || (view.by && view.split)) return null;
  return (
    <ViewLink class="split-link" to={{ ...view, by, split: true, expanded: false }}>
      Split by {by}
    </ViewLink>
  );
}
