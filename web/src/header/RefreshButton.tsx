import type { Service } from "../api/replies";
import { refreshNow } from "../api/useQuery";
import { formatLength } from "../format";
import { serverNow } from "../state/clock";
import { describeLiveness, livenessOf } from "../state/liveness";
import { isLive } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { IconButton } from "../ui/Icon";

interface Props {
  service: Service | undefined;
  /** The server is away, or its answers are late. */
  isBehind: boolean;
}

function statusOf({ service, isBehind }: Props, isPaused: boolean) {
  if (isPaused) return { kind: "paused", label: "Paused", reason: "The page is not looking for new data." };
  if (isBehind) return { kind: "behind", label: "Delayed", reason: "The server is away or slow to answer." };
  if (!service) return { kind: "absent", label: "Waiting", reason: "The service has sent nothing yet." };
  const nowMs = serverNow();
  const kind = livenessOf(service, nowMs);
  const labels = {
    live: "Live",
    silent: `Silent ${formatLength(nowMs - service.until_ms)}`,
    files: service.uploads === 1 ? "File" : "Files",
  };
  return { kind, label: labels[kind], reason: describeLiveness(service, nowMs) };
}

/** It says "Live" only while the service is sending and the page is keeping up with it. */
export function RefreshButton(props: Props) {
  const view = useView();
  const toggle = () => navigate({ paused: !view.paused }, "replace");
  useShortcuts({ pause: () => isLive(view) && toggle() });
  if (!isLive(view)) return <IconButton icon="refresh" label={hint("refresh")} onClick={refreshNow} />;
  const { kind, label, reason } = statusOf(props, view.paused);
  return (
    <button class={`refresh ${kind}`} title={`${reason}\n${hint("pause")}`} onClick={toggle}>
      {label}
    </button>
  );
}
