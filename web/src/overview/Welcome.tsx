import { hasToken } from "../state/token";
import { ChooseFiles } from "../upload/Uploader";

/** What a server with no data shows: how to send it some. */
export function Welcome() {
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  return (
    <section class="welcome">
      <img src="favicon.svg" alt="" width={44} height={44} />
      <h2>No profiles yet</h2>
      <p>Run any program under the profiler. It needs no rebuild.</p>
      <pre>{`emberline run --url ${url} -- ./app`}</pre>
      <p>For the call counts and latency of its busiest functions as well:</p>
      <pre>{`emberline run --url ${url} --count auto -- ./app`}</pre>
      <div class="drop-zone">
        <p>
          Or drop a profile here: pprof, <code>perf script</code> output, folded stacks, or a trace from
          Android or XRay.
        </p>
        <ChooseFiles label="Choose files" />
      </div>
      {hasToken() && (
        <p>
          Each needs the write token, which agents read from <code>EMBERLINE_TOKEN_FILE</code>.
        </p>
      )}
      <p class="waiting" role="status">
        <span class="spinner" />
        Waiting for the first upload
      </p>
    </section>
  );
}
