import type { Deploy, TimelineReply } from "#replies";
import { useRef } from "preact/hooks";
import { compareDeploy, describeDeploy } from "../compare/deploys";
import { localTime } from "../state/range";
import { navigate, useView } from "../state/useView";
import { useSize } from "../ui/useSize";
import { MARGINS_PX } from "./chart";
import { placeMarkers } from "./markers";
import { wholeSteps } from "./points";

function nameOf({ kind, base, current }: Deploy): string {
  if (kind === "rollback") return `Rollback to ${base.value}`;
  return `${kind === "deploy" ? "Deploy" : "Rollout"} of ${current.value}`;
}

export function DeployMarkers({
  timeline,
  deploys,
}: {
  timeline: TimelineReply;
  deploys: readonly Deploy[];
}) {
  const { match } = useView();
  const row = useRef<HTMLDivElement>(null);
  const { width } = useSize(row);
  const plot = { left: MARGINS_PX.left, width: width - MARGINS_PX.left - MARGINS_PX.right };
  return (
    <div ref={row} class="deploys">
      {placeMarkers(deploys, wholeSteps(timeline, timeline), plot, width).map(
        ({ deploy, text, left, width, lineX }) => (
          <span
            key={`${deploy.time_ms} ${deploy.current.value}`}
            class={lineX === null ? "deploy earlier" : "deploy"}
          >
            {lineX !== null && <i style={{ left: `${lineX}px` }} />}
            <button
              style={{ left: `${left}px`, width: `${width}px` }}
              title={`${nameOf(deploy)}, ${localTime(deploy.time_ms - (deploy.time_ms % 1000))}\n${describeDeploy(deploy)}`}
              aria-label={nameOf(deploy)}
              onClick={() => navigate(compareDeploy(match, deploy, timeline))}
            >
              <span>{text}</span>
            </button>
          </span>
        ),
      )}
    </div>
  );
}
