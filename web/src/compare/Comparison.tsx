/** Two selections side by side: what changed, where it is in the tree, and the evidence for one function. */
import type { Service } from "../api/replies";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { AfterZoom } from "../flame/AfterZoom";
import { FlamePanel } from "../flame/FlamePanel";
import { navigate, useView } from "../state/useView";
import { TimelinePanel } from "../timeline/TimelinePanel";
import { Failure, Message } from "../ui/Message";
import { Panel } from "../ui/Panel";
import { ChangesPanel } from "./ChangesPanel";
import { CompareBar } from "./CompareBar";
import { EvidencePanel } from "./EvidencePanel";

export function Comparison({ service }: { service: Service | undefined }) {
  const view = useView();
  const comparison = useQuery(api.compare(view));
  const flame = useQuery(api.flamegraph(view));
  const top = useQuery(view.search ? api.top(view) : null);
  return (
    <>
      <CompareBar />
      {comparison.error && !comparison.data ? (
        <Failure error={comparison.error}>
          {view.per && <button onClick={() => navigate({ per: "" })}>Compare per second</button>}
        </Failure>
      ) : comparison.data && (comparison.data.base.total === 0 || comparison.data.current.total === 0) ? (
        <div class="dashboard one-sided">
          <TimelinePanel />
          <Panel title="What changed" area="details">
            <Message title={comparison.data.note ?? "One side has no data."}>
              Drag across the timeline to choose the current range, or with Shift to choose the base's.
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
