import type { TimelineReply } from "../api/replies";
import { navigate, useView } from "../state/useView";
import { compareDeploy, describeDeploy, type Deploy } from "./deploys";
import { shareOfRange } from "./points";

export function DeployFlags({ timeline, deploys }: { timeline: TimelineReply; deploys: readonly Deploy[] }) {
  const view = useView();
  return (
    <>
      {deploys.map((deploy) => (
        <button
          key={deploy.unixMs}
          class="deploy"
          style={{ "--at": shareOfRange(timeline, deploy.unixMs) }}
          title={describeDeploy(deploy)}
          aria-label={`Deploy of ${deploy.after}`}
          onClick={() => navigate(compareDeploy(view, deploy))}
        >
          <span>{deploy.after}</span>
        </button>
      ))}
    </>
  );
}
