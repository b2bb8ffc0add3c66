import type { Service } from "#replies";
import { api } from "../api/requests";
import { refreshNow, useQuery } from "../api/useQuery";
import { formatLength } from "../format";
import { describeLiveness, livenessOf } from "../state/liveness";
import { isLive, serverNow } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { IconButton } from "../ui/Icon";

interface Props {
  service: Service | undefined;
  /** The server is down, or its replies are late. */
  isBehind: boolean;
}

/** The part of the service that has the view's labels, or else why there is none to show. */
function useSelected(service: Service | undefined): Service | string {
  const view = useView();
  const isNarrowed = service !== undefined && view.match !== "" && isLive(view);
  const { data, error, stale } = useQuery(isNarrowed ? api.servicesMatching(view) : null);
  if (!isNarrowed) return service ?? "The service has sent nothing yet.";
  if (error) return error;
  if (stale || !data) return "The page is looking for these labels.";
  return data.services[0] ?? "Nothing with these labels has been sent yet.";
}

function statusOf(service: Service | string, isBehind: boolean, isPaused: boolean) {
  if (isPaused) return { kind: "paused", label: "Paused", reason: "The page is not looking for new data." };
  if (isBehind) return { kind: "behind", label: "Delayed", reason: "The server is away or slow to answer." };
  if (typeof service === "string") return { kind: "absent", label: "Waiting", reason: service };
  const nowMs = serverNow();
  const kind = livenessOf(service, nowMs);
  const labels = {
    live: "Live",
    silent: `Silent ${formatLength(nowMs - service.until_ms)}`,
    files: service.uploads === 1 ? "File" : "Files",
  };
  return { kind, label: labels[kind], reason: describeLiveness(service, nowMs) };
}

/** It says "Live" only while what is selected is sending and the page is keeping up with it. */
export function RefreshButton({ service, isBehind }: Props) {
  const view = useView();
  const selected = useSelected(service);
  const toggle = () => navigate({ paused: !view.paused }, "replace");
  useShortcuts({ pause: () => isLive(view) && toggle() });
  if (!isLive(view)) return <IconButton icon="refresh" label={hint("refresh")} onClick={refreshNow} />;
  const { kind, label, reason } = statusOf(selected, isBehind, view.paused);
  return (
    <button class={`refresh ${kind}`} title={`${reason}\n${hint("pause")}`} onClick={toggle}>
      {label}
    </button>
  );
}
