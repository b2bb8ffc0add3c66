import type { TimelineReply } from "#replies";
import { useState } from "preact/hooks";
import { formatValue } from "../format";
import { withLabel } from "../state/matchers";
import { navigate, useView } from "../state/useView";
import { againstRest, describeAgainstRest } from "../state/view";
import { Icon, Swatch } from "../ui/Icon";
import { ViewLink } from "../ui/Link";
import { groupsOf, REST_COLOUR, type Group } from "./groups";

const figureOf = ({ unit, total_interval }: TimelineReply, total: number) =>
  (total_interval === undefined ? "" : "≈") + formatValue(total, unit);

function Entry({ group, timeline }: { group: Group; timeline: TimelineReply }) {
  const view = useView();
  return (
    <li>
      <button
        class="quiet"
        title={`Show only ${group.name}`}
        onClick={() => navigate({ match: withLabel(view.match, view.by, group.value) })}
      >
        <Swatch colour={group.colour} />
        <span class="name">{group.name}</span>
        <b>{figureOf(timeline, group.total)}</b>
      </button>
      {timeline.series.length > 1 && timeline.aggregation !== "latest" && (
        <ViewLink
          class="button icon-button"
          to={againstRest(view, view.by, group.value)}
          title={describeAgainstRest(group.name)}
        >
          <Icon name="compare" />
        </ViewLink>
      )}
    </li>
  );
}

function SplitToggle() {
  const view = useView();
  return (
    <label class="note split" title={view.function || "Select a function first"}>
      <input
        type="checkbox"
        disabled={!view.function}
        checked={view.split && view.function !== ""}
        onChange={(event) => navigate({ split: event.currentTarget.checked })}
      />
      Only the selected function
    </label>
  );
}

export function Legend({ timeline }: { timeline: TimelineReply }) {
  const [isOpen, setOpen] = useState(false);
  const groups = groupsOf(timeline);
  const rest = groups.filter(({ colour }) => colour === REST_COLOUR).sort((a, b) => b.total - a.total);
  const entry = (group: Group) => <Entry key={group.value} group={group} timeline={timeline} />;
  const restTotal = rest.reduce((sum, { total }) => sum + total, 0);
  return (
    <div class="legend" role="group" aria-label="Groups">
      <ul>
        {groups.filter(({ colour }) => colour !== REST_COLOUR).map(entry)}
        {rest.length > 0 && (
          <li>
            <button class="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
              <Swatch colour={REST_COLOUR} />
              <span class="more">{rest.length} more</span>
              <b>{figureOf(timeline, restTotal)}</b>
            </button>
          </li>
        )}
        <li class="last">
          <SplitToggle />
        </li>
      </ul>
      {isOpen && rest.length > 0 && <ul class="rest">{rest.map(entry)}</ul>}
    </div>
  );
}
