import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { formatShare, plural } from "../format";
import { navigate, useView } from "../state/useView";
import { displayName } from "../ui/Link";

/** What profiling costs the service, and what would cut that. */
export function Overhead() {
  const { data } = useQuery(api.overhead(useView()));
  if (!data || data.calls === 0 || data.cpu_ns === 0) return null;
  const own = data.cpu_ns - data.overhead_ns - data.collector_ns;
  return (
    <section aria-label="Overhead">
      <h3>Overhead</h3>
      <p class="note">
        Profiling adds an estimated <strong>{formatShare(data.overhead_ns + data.collector_ns, own)}</strong>{" "}
        to the CPU time: {formatShare(data.overhead_ns, own)} to count {plural(data.calls, "call")}, and{" "}
        {formatShare(data.collector_ns, own)} to collect and send.{" "}
        {data.partial &&
          "To keep to its budget, the agent counted some functions for only a part of the time."}
      </p>
      {data.partial && (
        <button class="quiet" onClick={() => navigate({ metric: "uncounted", zoom: "" })}>
          Show which
        </button>
      )}
      {data.costly_hooks && (
        <p class="note advice">
          To count within a budget, build without <code>-finstrument-functions</code>, and give{" "}
          <code>emberline run</code> or <code>attach</code> <code>--count auto</code>.
        </p>
      )}
      {data.advice.map(({ flag, saving_ns: saving, function_count: count, functions }) => (
        <p key={flag} class="note advice" title={functions.map(displayName).join("\n")}>
          Or keep the hooks. With gcc, this saves <strong>{formatShare(saving, own)}</strong> by leaving out{" "}
          {plural(count, "function")}:<code class="command">{flag}</code>
        </p>
      ))}
    </section>
  );
}
