import type { Aggregation, TimelineReply } from "#replies";
import { useMemo } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { CompareButton } from "../compare/CompareButton";
import { SidesTimeline } from "../compare/SidesTimeline";
import { useDeploys } from "../compare/useDeploys";
import { formatDuration } from "../format";
import { describeSpan, moveSpan, spanToRange } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { isComparing } from "../state/view";
import { Amount, IntervalNote } from "../ui/Estimate";
import { IconButton } from "../ui/Icon";
import { ViewLink } from "../ui/Link";
import { Loaded, Panel } from "../ui/Panel";
import { DeployMarkers } from "./DeployMarkers";
import { GroupPicker } from "./GroupPicker";
import { layersOf } from "./layers";
import { Legend } from "./Legend";
import { Outliers } from "./Outliers";
import { Timeline } from "./Timeline";

/** What the total, and each bar, stands for where it is not a sum. */
const MEANINGS: Record<Aggregation, { words: string; help: string } | null> = {
  sum: null,
  average: {
    words: "on average",
    help: "Added across processes, and averaged over the time that has data",
  },
  latest: {
    words: "since process start",
    help: "Each upload holds the ones before it, so only the latest with each set of labels counts",
  },
};

export function TimelinePanel() {
  const view = useView();
  const comparing = isComparing(view);
  const by = comparing ? "" : view.by;
  const only = by && view.split ? view.function : "";
  const timeline = useQuery(api.timeline(view, { by, function: only, process_time: comparing ? "1" : "" }));
  const { data } = timeline;
  const layers = useMemo(() => (data ? layersOf(data) : []), [data]);
  const canCompare = !comparing && data?.aggregation !== "latest";
  const deploys = useDeploys(comparing ? null : view, data?.from_ms);

  const move = (scale: number, shift: number) => () => {
    if (data) navigate(spanToRange(moveSpan(data, scale, shift)));
  };
  const moves = { earlier: move(1, -0.5), later: move(1, 0.5), narrower: move(0.5, 0), wider: move(2, 0) };
  useShortcuts(moves);

  const meaning = data && MEANINGS[data.aggregation];
  const tools = data && (
    <>
      <span class="note">
        <strong>
          <Amount value={data.total} interval={data.total_interval} unit={data.unit} />
        </strong>{" "}
        {data.metric}
        {only && " in the selected function"}
        {comparing && " on the current side"}
        {meaning && <span title={meaning.help}> {meaning.words}</span>}
        <IntervalNote interval={data.total_interval} unit={data.unit} />
        {!comparing && data.until_ms > 0 && ` · ${describeSpan(data)}`}
        {!comparing && ` · ${formatDuration(data.step_ms * 1e6)} a bar`}
      </span>
      <span class="spacer" />
      {!comparing && <GroupPicker />}
      {canCompare && <CompareButton shown={timeline.stale ? undefined : data} deploys={deploys} />}
      <span class="button-group">
        <IconButton icon="left" label={hint("earlier")} onClick={moves.earlier} />
        <IconButton icon="minus" label={hint("wider")} onClick={moves.wider} />
        <IconButton icon="plus" label={hint("narrower")} onClick={moves.narrower} />
        <IconButton icon="right" label={hint("later")} onClick={moves.later} />
      </span>
    </>
  );
  return (
    <Panel title="Timeline" area="timeline" tools={tools}>
      <Loaded query={timeline}>
        {(shown) =>
          comparing ? (
            <>
              <SidesTimeline current={shown} />
              <StrayDatesNote timeline={shown} />
            </>
          ) : (
            <>
              <Timeline timeline={shown} layers={layers} meaning={meaning?.words ?? ""}>
                <DeployMarkers timeline={shown} deploys={deploys.data ?? []} />
              </Timeline>
              {deploys.error && <p class="note chart-note">Deploys are not known. {deploys.error}</p>}
              <StrayDatesNote timeline={shown} />
              {by && <Legend timeline={shown} />}
              {canCompare && <Outliers />}
            </>
          )
        }
      </Loaded>
    </Panel>
  );
}

/** The server keeps a few far-off dates from setting the range. */
function StrayDatesNote({
  timeline: { from_ms, until_ms, all_from_ms, all_until_ms },
}: {
  timeline: TimelineReply;
}) {
  const view = useView();
  if (all_from_ms >= from_ms && all_until_ms <= until_ms) return null;
  const all = { from_ms: all_from_ms, until_ms: all_until_ms };
  return (
    <p class="note chart-note">
      The totals include uploads whose dates lie far off this chart.{" "}
      <ViewLink to={{ ...view, ...spanToRange({ from_ms, until_ms }) }}>Leave them out</ViewLink>, or{" "}
      <ViewLink to={{ ...view, ...spanToRange(all) }}>show {describeSpan(all)}</ViewLink>.
    </p>
  );
}
