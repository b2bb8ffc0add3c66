/** Probes, each with what the processes have made of it. */
import type { ListedProbe } from "#replies";
import { useState } from "preact/hooks";
import { formatCount } from "../format";
import { isLive, serverNow } from "../state/range";
import { navigate, useView } from "../state/useView";
import { FunctionLink } from "../ui/Link";
import { Warning } from "../ui/Message";
import {
  describeProcess,
  describeProcesses,
  describeTimeLeft,
  groupByDetail,
  namesOneFunction,
  STATES,
} from "./describe";
import { EndDialog } from "./ProbeDialog";
import { lacksToken, type Probes } from "./useProbes";

export function ProbeList({ probes, shown }: { probes: Probes; shown: readonly ListedProbe[] }) {
  const view = useView();
  if (shown.length === 0) return null;
  return (
    <section aria-label="Probes">
      <h3>Probes</h3>
      <ul class="probes">
        {shown.map((probe) => (
          <Probe key={probe.id} probes={probes} probe={probe} />
        ))}
      </ul>
      {!isLive(view) && (
        <p class="note">
          New counts are not in this range.{" "}
          <button class="quiet" onClick={() => navigate({ from: "now-1m", until: "now" })}>
            Show the last minute
          </button>
        </p>
      )}
    </section>
  );
}

function Probe({ probes, probe }: { probes: Probes; probe: ListedProbe }) {
  const [isAsking, setAsking] = useState(false);
  const [error, setError] = useState("");
  function end() {
    probes.end(probe.id).catch((failure: unknown) => {
      if (lacksToken(failure)) setAsking(true);
      else setError((failure as Error).message);
    });
  }
  return (
    <li aria-label={probe.function}>
      <header>
        {namesOneFunction(probe) ? (
          <FunctionLink to={{ name: probe.function, short_name: probe.function }} />
        ) : (
          <span class="name" title={probe.function}>
            {probe.function}
          </span>
        )}
        <small>{describeTimeLeft(probe, serverNow())}</small>
        <button class="quiet" onClick={end}>
          End
        </button>
      </header>
      {probe.values.length > 0 && (
        <p class="note">
          With <code>{probe.values.join(" ")}</code>
        </p>
      )}
      {probe.match && (
        <p class="note">
          Where <code>{probe.match}</code>
        </p>
      )}
      {probe.states.map((state) => (
        <State key={state.state} probe={probe} count={state} />
      ))}
      {probe.states.length === 0 && (
        <p class="note">No process has answered yet. Each gets the probe when it next uploads.</p>
      )}
      {probe.capped && <p class="note">More processes may have it than are kept track of.</p>}
      {error && <Warning>{error}</Warning>}
      {isAsking && <EndDialog probes={probes} probe={probe} onClose={() => setAsking(false)} />}
    </li>
  );
}

function State({ probe, count }: { probe: ListedProbe; count: ListedProbe["states"][number] }) {
  const { label, isTrouble } = STATES[count.state];
  const processes = probe.processes.filter(({ state }) => state === count.state);
  const unlisted = count.running + count.ended - processes.length;
  return (
    <details class={isTrouble ? "trouble" : undefined} open={isTrouble}>
      <summary>
        {label} <small>{describeProcesses(count)}</small>
      </summary>
      {groupByDetail(processes).map(([detail, group]) => (
        <p key={detail}>
          {detail && <bdi>{detail}</bdi>}
          <small>{group.map(describeProcess).join(", ")}</small>
        </p>
      ))}
      {unlisted > 0 && <p class="note">and {formatCount(unlisted)} more</p>}
    </details>
  );
}
