import { hasToken } from "./state/token";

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
        For C++ with gcc, add <code>-finstrument-functions-exclude-file-list=/usr/include</code>. Or send
        folded stacks from any other profiler:
      </p>
      <pre>{`curl --data-binary @stacks.folded '${url}/api/v1/profiles?service=app'`}</pre>
      {hasToken() && (
        <p>
          Each needs the write token: in <code>EMBERLINE_TOKEN_FILE</code>, or for curl as a bearer token.
        </p>
      )}
      <p class="waiting" role="status">
        <span class="spinner" />
        Waiting for the first upload
      </p>
    </section>
  );
}
