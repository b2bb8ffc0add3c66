/** The controls that choose which data the page shows. */
import type { Service } from "#replies";
import { api } from "../api/requests";
import { refreshOne } from "../api/useQuery";
import { serverNow } from "../state/range";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { nextOf, serviceView } from "../state/view";
import { Menu } from "../ui/Menu";
import { CopyLink } from "./CopyLink";
import { MatchField } from "./MatchField";
import { RangePicker } from "./RangePicker";
import { RefreshButton } from "./RefreshButton";

/** With more metrics than this, buttons would crowd the bar and they go in a menu. */
const MAX_METRIC_BUTTONS = 4;

interface Props {
  services: readonly Service[];
  service: Service | undefined;
  isBehind: boolean;
}

export function Pickers({ services, service, isBehind }: Props) {
  return (
    <>
      <ServicePicker services={services} />
      {service && <MetricPicker service={service} />}
      <MatchField field="match" />
      <RangePicker />
      <CopyLink dataEndMs={service?.until_ms} />
      <RefreshButton service={service} isBehind={isBehind} />
    </>
  );
}

function ServicePicker({ services }: { services: readonly Service[] }) {
  const view = useView();
  const names = services.map(({ name }) => name);
  function choose(name: string | undefined) {
    const chosen = services.find((service) => service.name === name);
    if (chosen && name !== view.service) navigate(serviceView(view, chosen, serverNow()));
  }
  useShortcuts({ service: () => choose(nextOf(names, view.service)) });
  return (
    <Menu
      label="Service"
      title={hint("service")}
      options={names}
      value={view.service}
      onChange={choose}
      onFocus={() => refreshOne(api.services())}
    />
  );
}

function MetricPicker({ service }: { service: Service }) {
  const current = useView().metric || service.default_metric;
  const others = service.metrics.map(({ name }) => name).filter((name) => name !== service.default_metric);
  const names = [service.default_metric, ...others];
  const choose = (metric: string) => navigate({ metric });
  useShortcuts({ metric: () => choose(nextOf(names, current) ?? "") });

  if (names.length > MAX_METRIC_BUTTONS)
    return <Menu label="Metric" title={hint("metric")} options={names} value={current} onChange={choose} />;
  return (
    <div class="segments" role="group" aria-label="Metric" title={hint("metric")}>
      {names.map((name) => (
        <button key={name} aria-pressed={name === current} onClick={() => choose(name)}>
          {name}
        </button>
      ))}
    </div>
  );
}
