/** One service's profile. Each panel has its own area of the grid in styles/layout.css. */
import type { Service } from "#replies";
import { api } from "./api/requests";
import { useQuery } from "./api/useQuery";
import { Comparison } from "./compare/Comparison";
import { DetailsPanel } from "./details/DetailsPanel";
import { AfterZoom, FlamePanel } from "./flame/FlamePanel";
import { Losses } from "./Losses";
import { useShortcuts } from "./state/shortcuts";
import { CountsCalls, navigate, useView } from "./state/useView";
import { isComparing, isCount, parseView } from "./state/view";
import { TopPanel } from "./table/TopPanel";
import { TimelinePanel } from "./timeline/TimelinePanel";
import { Failure, Warning } from "./ui/Message";

/** `service` is undefined if the URL names one that the server does not have. */
export function Dashboard({
  service,
  services,
}: {
  service: Service | undefined;
  services: readonly Service[];
}) {
  const view = useView();
  useShortcuts({
    clear() {
      const field = (["search", "function", "zoom"] as const).find((name) => view[name]);
      if (field) navigate({ [field]: "" });
    },
  });

  return (
    <CountsCalls.Provider value={service?.metrics.some(({ name }) => name === "calls") ?? false}>
      <Losses />
      {isComparing(view) ? (
        <Comparison service={service} services={services} />
      ) : (
        <Selection service={service} />
      )}
    </CountsCalls.Provider>
  );
}

function Selection({ service }: { service: Service | undefined }) {
  const view = useView();
  const flame = useQuery(api.flamegraph(view));
  const top = useQuery(api.top(view));

  // A bad selection fails every query in the same way, which needs saying only once.
  if (flame.error && !flame.data)
    return (
      <Failure error={flame.error}>
        <button onClick={() => navigate({ ...parseView(""), service: service?.name ?? "" })}>
          Reset the view
        </button>
      </Failure>
    );

  return (
    <>
      {top.data?.partial && (
        <Warning>These counts are partial: some functions went uncounted for a part of the time.</Warning>
      )}
      {top.data?.patched && isCount(top.data.metric) && (
        <Warning>
          These paths hold only the counted functions, so a frame's caller may not be its direct one. Calls
          that were counted with no path are under [any caller].
        </Warning>
      )}
      <div class={`dashboard ${view.expanded ? "expanded" : ""} ${view.function ? "with-function" : ""}`}>
        <AfterZoom>
          <TimelinePanel />
        </AfterZoom>
        <FlamePanel flame={flame} top={top} service={service} />
        <AfterZoom>
          <TopPanel top={top} />
          <DetailsPanel service={service} />
        </AfterZoom>
      </div>
    </>
  );
}
