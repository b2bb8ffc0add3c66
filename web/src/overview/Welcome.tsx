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
      <p>For call counts and latency as well, build it with instrumentation. Its source needs no change.</p>
      <pre>
        {"cc -O2 -finstrument-functions app.c $(pkg-config --cflags --libs emberline)\n"}
        {`EMBERLINE_URL=${url} ./a.out`}
      </pre>
      <p>
        For C++ with gcc, add <code>-finstrument-functions-exclude-file-list=/usr/include</code>.
      </p>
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
