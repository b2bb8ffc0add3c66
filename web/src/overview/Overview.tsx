/** Every service at a glance. */
import { useMemo, useState } from "preact/hooks";
import type { Service } from "../api/replies";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { formatAge, plural } from "../format";
import { DAMAGE, describeLosses } from "../Losses";
import { localTime, spanToRange } from "../state/range";
import { useView } from "../state/useView";
import { openingView, parseView } from "../state/view";
import { compareDeploy, DEPLOY_KEYS, describeDeploy, findDeploys } from "../timeline/deploys";
import { Icon } from "../ui/Icon";
import { Message, Warning } from "../ui/Message";
import { SearchField } from "../ui/SearchField";
import { Sparkline } from "../ui/Sparkline";
import { ViewLink } from "../ui/ViewLink";

const HOUR_MS = 3_600_000;
/** Each row is a query. */
const FIRST_ROWS = 30;
/** A service that has been silent for longer is not shown as running. */
const FRESH_MS = 60_000;

export function Overview({ services }: { services: readonly Service[] }) {
  const { search } = useView();
  const [limit, setLimit] = useState(FIRST_ROWS);
  const isPast = ({ until_ms }: Service) => Number(until_ms < Date.now() - 24 * HOUR_MS);
  const found = services
    .filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => isPast(a) - isPast(b));
  return (
    <section class="panel overview" aria-label="Services">
      <header>
        <h2>{plural(services.length, "service")}</h2>
        <span class="spacer" />
        <SearchField label="Search services" />
      </header>
      {found.length === 0 && <Message title="No service matches the search" />}
      <ul>
        {found.slice(0, limit).map((service) => (
          <Row key={service.name} service={service} />
        ))}
      </ul>
      {found.length > limit && (
        <button class="quiet" onClick={() => setLimit(4 * limit)}>
          {found.length - limit} more…
        </button>
      )}
    </section>
  );
}

function Row({ service }: { service: Service }) {
  const nowMs = Date.now();
  const home = { ...parseView(""), ...openingView(service, nowMs) };
  const lastHour = spanToRange({
    from_ms: Math.max(service.from_ms, service.until_ms - HOUR_MS),
    until_ms: service.until_ms,
  });
  const { data: timeline, error } = useQuery(api.timeline({ ...home, ...lastHour }, { by: DEPLOY_KEYS }));
  const deploys = useMemo(() => (timeline ? findDeploys(timeline) : []), [timeline]);
  const deploy = deploys.at(-1);
  const losses = describeLosses(service.health);
  return (
    <li aria-label={service.name}>
      <div class="about">
        <ViewLink class="service" to={home}>
          {service.name}
        </ViewLink>
        <p class="note">{service.metrics.map(({ name }) => name).join(" · ")}</p>
      </div>
      <div class="trend">
        {timeline && <Sparkline timeline={timeline} marks={deploys.map(({ unixMs }) => unixMs)} />}
        {error && <p class="note">{error}</p>}
      </div>
      {service.damaged ? (
        <div class="last" />
      ) : (
        <div class="last" title={localTime(service.until_ms)}>
          <span class={nowMs - service.until_ms < FRESH_MS ? "pulse on" : "pulse"} />
          {formatAge(nowMs - service.until_ms)}
          <p class="note">{plural(service.uploads, "upload")}</p>
        </div>
      )}
      <div class="action">
        {deploy && (
          <ViewLink class="button" to={{ ...home, ...compareDeploy(home, deploy) }}>
            <Icon name="compare" />
            <span>{describeDeploy(deploy)}</span>
          </ViewLink>
        )}
      </div>
      {service.damaged && <Warning>{DAMAGE}</Warning>}
      {losses && (
        <p class="warning">
          <Icon name="warning" />
          <span>Agents have reported {losses}.</span>
        </p>
      )}
    </li>
  );
}
