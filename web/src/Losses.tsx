import type { Service } from "./api/replies";
import { api } from "./api/requests";
import { useQuery } from "./api/useQuery";
import { plural } from "./format";
import { useView } from "./state/useView";
import { baseOf, isComparing, type View } from "./state/view";
import { Warning } from "./ui/Message";

export const DAMAGE = 'Some of this service\'s data is damaged. "emberline check" says which.';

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
    .map(([count, noun, fate]) => `${plural(count, noun)} ${fate}`)
    .join("; ");
}

function LossesIn({ view, name }: { view: View; name: string }) {
  const service = useQuery(api.servicesIn(view)).data?.services[0];
  if (service?.damaged) return <Warning>{DAMAGE}</Warning>;
  const losses = service && describeLosses(service.health);
  return losses ? (
    <Warning>
      In {name}, agents report {losses}.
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
