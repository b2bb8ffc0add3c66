/** A chart for each side, since the two may overlap or be a week apart. */
import type { TimelineReply } from "#replies";
import { useMemo } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { useView } from "../state/useView";
import { baseOf } from "../state/view";
import { Timeline } from "../timeline/Timeline";
import { Swatch } from "../ui/Icon";
import { Loaded } from "../ui/Panel";
import { scaleSides } from "./rates";

const SIDES = [
  { side: "base", name: "Base", colour: "base" },
  { side: "current", name: "Current", colour: "bar" },
] as const;

export function SidesTimeline({ current }: { current: TimelineReply }) {
  const query = useQuery(api.timeline(baseOf(useView()), { process_time: "1" }));
  return <Loaded query={query}>{(base) => <Charts base={base} current={current} />}</Loaded>;
}

function Charts(timelines: { base: TimelineReply; current: TimelineReply }) {
  const { base, current } = timelines;
  const { layers, peak, meaning } = useMemo(() => scaleSides(base, current), [base, current]);
  return (
    <div class="sides">
      {SIDES.map(({ side, name, colour }) => (
        <figure key={side} aria-label={`${name} side`}>
          <figcaption class="note">
            <Swatch colour={colour} /> {name}
            {timelines[side].series.length === 0 ? ": no data" : meaning && `, ${meaning}`}
          </figcaption>
          <Timeline
            timeline={timelines[side]}
            layers={layers[side]}
            peak={peak}
            meaning={meaning}
            isBase={side === "base"}
          />
        </figure>
      ))}
    </div>
  );
}
