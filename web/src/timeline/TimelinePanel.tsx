import { useMemo } from "preact/hooks";
import type { Aggregation, TimelineReply } from "../api/replies";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { CompareButton } from "../compare/CompareButton";
import { Outliers } from "../fleet/Outliers";
import { formatDuration } from "../format";
import { describeSpan, moveSpan, spanToRange } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { isComparing } from "../state/view";
import { Amount, IntervalNote } from "../ui/Estimate";
import { IconButton } from "../ui/Icon";
import { Loaded, Panel } from "../ui/Panel";
import { ViewLink } from "../ui/ViewLink";
import { DEPLOY_KEYS, findDeploys } from "./deploys";
import { GroupPicker } from "./GroupPicker";
import { Legend } from "./Legend";
import { Timeline } from "./Timeline";
import { useLayers } from "./useLayers";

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
  const timeline = useQuery(api.timeline(view, { by, function: only }));
  const { data } = timeline;
  const drawn = useLayers(data);
  const builds = useQuery(comparing ? null : api.timeline(view, { by: DEPLOY_KEYS }));
  const deploys = useMemo(
    () => (builds.data && !builds.stale ? findDeploys(builds.data) : []),
    [builds.data, builds.stale],
  );

  const span = data?.series.length ? data : drawn?.timeline;
  const move = (scale: number, shift: number) => () => {
    if (span) navigate(spanToRange(moveSpan(span, scale, shift)));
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
        <IntervalNote interval={data.total_interval} unit={data.unit} /> ·{" "}
        {span && span.until_ms > 0 && `${describeSpan(span)} · `}
        {formatDuration(data.step_ms * 1e6)} a bar
      </span>
      <span class="spacer" />
      {!comparing && <GroupPicker />}
      {!comparing && data.aggregation !== "latest" && (
        <CompareButton timeline={data} deploy={deploys.at(-1)} />
      )}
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
        {() =>
          drawn && (
            <>
              <Timeline {...drawn} deploys={deploys} meaning={meaning?.words ?? ""} />
              <Strays timeline={drawn.timeline} />
              {by && <Legend timeline={drawn.timeline} />}
              {!comparing && drawn.timeline.aggregation !== "latest" && <Outliers />}
            </>
          )
        }
      </Loaded>
    </Panel>
  );
}

/** The server keeps a few far-off dates from setting the range. */
function Strays({ timeline: { from_ms, until_ms, all_from_ms, all_until_ms } }: { timeline: TimelineReply }) {
  const view = useView();
  if (all_from_ms >= from_ms && all_until_ms <= until_ms) return null;
  const all = { from_ms: all_from_ms, until_ms: all_until_ms };
  return (
    <p class="note strays">
      The totals include uploads whose dates lie far off this chart.{" "}
      <ViewLink to={{ ...view, ...spanToRange({ from_ms, until_ms }) }}>Leave them out</ViewLink>, or{" "}
      <ViewLink to={{ ...view, ...spanToRange(all) }}>show {describeSpan(all)}</ViewLink>.
    </p>
  );
}
