import type { Service } from "#replies";
import { api } from "./api/requests";
import { useQuery } from "./api/useQuery";
import { plural } from "./format";
import { useView } from "./state/useView";
import { baseOf, isComparing, type View } from "./state/view";
import { Warning } from "./ui/Message";

export const DAMAGE = 'Some of this service\'s data is damaged. "emberline check" says which.';

const REFUSED = (
  <>
    Refused uploads were too large, malformed, or dated in the future or before the server's{" "}
    <code>--retention</code>, so the totals are too low. The program's standard error gives the reason, after
    “an upload was dropped”.
  </>
);
const OUT_OF_MEMORY = (
  <>
    Raise <code>EMBERLINE_MEMORY</code>, the agent's cap of 64M by default, or set fewer different labels.
  </>
);

/** Empty if there are none. */
export function describeLosses(health: Service["health"]): string {
  const kinds = [
    [health.lost_uploads, "upload", "refused by the server"],
    [health.truncated_calls, "call", "counted under [truncated]"],
    [health.lost_timings, "timing", "dropped for lack of memory"],
    [health.lost_values, "value", "dropped for lack of memory"],
  ] as const;
  return kinds
    .filter(([count]) => count > 0)
    .map(([count, noun, cause]) => `${plural(count, noun)} ${cause}`)
    .join("; ");
}

/** Why each kind happens, what it makes wrong, and what to do. */
function Remedies({ health }: { health: Service["health"] }) {
  const isTruncated = health.truncated_calls > 0;
  const hasDropped = health.lost_timings + health.lost_values > 0;
  return (
    <>
      {health.lost_uploads > 0 && <span class="remedy">{REFUSED}</span>}
      {(isTruncated || hasDropped) && (
        <span class="remedy">
          {isTruncated &&
            "Truncated calls count in the totals but lack their callers: the agent had no memory for their paths, or those were over 1,024 frames deep. "}
          {health.lost_timings > 0 && "Latencies lack the dropped timings. "}
          {health.lost_values > 0 && "Counts of values, and the heap's figures, may be too low. "}
          {OUT_OF_MEMORY}
        </span>
      )}
    </>
  );
}

function LossesIn({ view, name }: { view: View; name: string }) {
  const service = useQuery(api.servicesIn(view)).data?.services[0];
  if (service?.damaged) return <Warning>{DAMAGE}</Warning>;
  const losses = service && describeLosses(service.health);
  return losses ? (
    <Warning>
      In {name}, agents report {losses}. <Remedies health={service.health} />
    </Warning>
  ) : null;
}

/** What agents could not record or deliver within the selection and its base, if anything. */
export function Losses() {
  const view = useView();
  return (
    <>
      <LossesIn view={view} name="this selection" />
      {isComparing(view) && <LossesIn view={baseOf(view)} name="the base" />}
    </>
  );
}
