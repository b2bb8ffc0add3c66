/** Two selections side by side: what changed, where it is in the tree, and the evidence for one function. */
import type { Service } from "#replies";
import { useLayoutEffect } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { AfterZoom, FlamePanel } from "../flame/FlamePanel";
import { withFixedTimes } from "../state/fixedTimes";
import { serverNow } from "../state/range";
import { navigate, useView } from "../state/useView";
import { TimelinePanel } from "../timeline/TimelinePanel";
import { Failure, Message } from "../ui/Message";
import { Panel } from "../ui/Panel";
import { ChangesPanel } from "./ChangesPanel";
import { CompareBar } from "./CompareBar";
import { EvidencePanel } from "./EvidencePanel";

/** However a comparison came about, its URL shows the same a day later. */
function useFixedTimes(services: readonly Service[]): void {
  const view = useView();
  const sides = services.filter(({ name }) => name === view.service || name === view.base_service);
  const dataEndMs = Math.max(0, ...sides.map(({ until_ms }) => until_ms));
  useLayoutEffect(() => navigate(withFixedTimes(view, serverNow(), dataEndMs), "replace"), [view, dataEndMs]);
}

export function Comparison({
  service,
  services,
}: {
  service: Service | undefined;
  services: readonly Service[];
}) {
  const view = useView();
  useFixedTimes(services);
  const comparison = useQuery(api.compare(view));
  const flame = useQuery(api.flamegraph(view));
  const top = useQuery(view.search ? api.top(view) : null);
  return (
    <>
      <CompareBar services={services} reply={comparison.stale ? undefined : comparison.data} />
      {comparison.error && !comparison.data ? (
        <Failure error={comparison.error}>
          {(view.per || view.basis) && (
            <button onClick={() => navigate({ per: "", basis: "" })}>
              {view.per ? "Compare per second" : "Divide automatically"}
            </button>
          )}
        </Failure>
      ) : comparison.data && (comparison.data.base.total === 0 || comparison.data.current.total === 0) ? (
        <div class="dashboard one-sided">
          <TimelinePanel />
          <Panel title="What changed" area="details">
            <Message title={comparison.data.note ?? "One side has no data."}>
              Choose other labels or another range for it above. A drag with Shift across either chart sets
              the base's range.
            </Message>
          </Panel>
        </div>
      ) : (
        <div class={`dashboard comparing with-function ${view.expanded ? "expanded" : ""}`}>
          <AfterZoom>
            <TimelinePanel />
            <ChangesPanel comparison={comparison} />
          </AfterZoom>
          <FlamePanel flame={flame} top={top} service={service} />
          <AfterZoom>
            <EvidencePanel comparison={comparison} />
          </AfterZoom>
        </div>
      )}
    </>
  );
}
