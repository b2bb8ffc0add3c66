import type { TimelineReply } from "../api/replies";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { withEarlierBase } from "../state/view";
import { compareDeploy, describeDeploy, type Deploy } from "../timeline/deploys";
import { Icon } from "../ui/Icon";

export function CompareButton({ timeline, deploy }: { timeline: TimelineReply; deploy: Deploy | undefined }) {
  const view = useView();
  const start = () => navigate(deploy ? compareDeploy(view, deploy) : withEarlierBase(view, timeline));
  useShortcuts({ compare: start });
  return (
    <button class={deploy ? "primary compare" : "compare"} title={hint("compare")} onClick={start}>
      <Icon name="compare" />
      <span>{deploy ? describeDeploy(deploy) : "Compare"}</span>
    </button>
  );
}
