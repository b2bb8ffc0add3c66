/** Every service at a glance. */
import type { Service } from "#replies";
import { useRef } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { compareDeploy, describeDeploy } from "../compare/deploys";
import { useDeploys } from "../compare/useDeploys";
import { formatAge, formatCount, plural } from "../format";
import { DAMAGE, describeLosses } from "../Losses";
import { describeLiveness, livenessOf } from "../state/liveness";
import { localTime, serverNow, spanToRange } from "../state/range";
import { useView } from "../state/useView";
import { openingView, parseView } from "../state/view";
import { Icon } from "../ui/Icon";
import { ViewLink } from "../ui/Link";
import { Message, Warning } from "../ui/Message";
import { SearchField } from "../ui/SearchField";
import { Sparkline } from "../ui/Sparkline";
import { useScrollRestoration } from "./useScrollRestoration";

const HOUR_MS = 3_600_000;
/** Each row is a query. */
const FIRST_ROWS = 30;

/** Live ones first, then those with data from the last day. Each group stays in order of name. */
function rank(service: Service, nowMs: number): number {
  if (livenessOf(service, nowMs) === "live") return 0;
  return service.until_ms > nowMs - 24 * HOUR_MS ? 1 : 2;
}

/** With `isBehind`, `services` is not up to date, and so is judged as of when it last was. */
export function Overview({ services, isBehind }: { services: readonly Service[]; isBehind: boolean }) {
  const { search } = useView();
  const { list, limit, setLimit } = useScrollRestoration(search, FIRST_ROWS);
  const lastReplyMs = useRef(serverNow());
  if (!isBehind) lastReplyMs.current = serverNow();
  const nowMs = lastReplyMs.current;

  const liveCount = services.filter((service) => livenessOf(service, nowMs) === "live").length;
  const found = services
    .filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => rank(a, nowMs) - rank(b, nowMs));
  return (
    <section class={isBehind ? "panel overview behind" : "panel overview"} aria-label="Services">
      <header>
        <h2>{plural(services.length, "service")}</h2>
        <span class="note">{formatCount(liveCount)} live</span>
        <span class="spacer" />
        <SearchField label="Search services" />
      </header>
      {found.length === 0 && <Message title="No service matches the search" />}
      <ul ref={list}>
        {found.slice(0, limit).map((service) => (
          <Row key={service.name} service={service} nowMs={nowMs} />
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

function Row({ service, nowMs }: { service: Service; nowMs: number }) {
  const home = { ...parseView(""), ...openingView(service, nowMs) };
  const lastHour = {
    from_ms: Math.max(service.from_ms, service.until_ms - HOUR_MS),
    until_ms: service.until_ms,
  };
  const { data: timeline, error } = useQuery(api.timeline({ ...home, ...spanToRange(lastHour) }, {}));
  const { data: deploys = [] } = useDeploys(home, lastHour.from_ms);
  const deploy = deploys.at(-1);
  const liveness = livenessOf(service, nowMs);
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
        {timeline && <Sparkline timeline={timeline} marks={deploys.map(({ time_ms }) => time_ms)} />}
        {error && <p class="note">{error}</p>}
      </div>
      {service.damaged ? (
        <div class="last" />
      ) : (
        <div class="last" title={`${describeLiveness(service, nowMs)}\n${localTime(service.until_ms)}`}>
          <span class={`pulse ${liveness}`} role="img" aria-label={liveness} />
          {formatAge(nowMs - service.until_ms)}
          <p class="note">{plural(service.uploads, "upload")}</p>
        </div>
      )}
      <div class="action">
        {deploy && (
          <ViewLink class="button" to={{ ...home, ...compareDeploy("", deploy, lastHour) }}>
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
