/** Two selections side by side: what changed, where it is in the tree, and the evidence for one function. */
import type { Service } from "../api/replies";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { FlamePanel } from "../flame/FlamePanel";
import { navigate, useView } from "../state/useView";
import { TimelinePanel } from "../timeline/TimelinePanel";
import { Failure } from "../ui/Message";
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
      ) : (
        <div class={`dashboard comparing with-function ${view.expanded ? "expanded" : ""}`}>
          <TimelinePanel />
          <ChangesPanel comparison={comparison} />
          <FlamePanel flame={flame} top={top} service={service} />
          <EvidencePanel comparison={comparison} />
        </div>
      )}
    </>
  );
}
