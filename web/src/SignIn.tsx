import { useLayoutEffect, useRef } from "preact/hooks";
import { setToken } from "./state/token";

/** What a server with tokens shows first. `complaint` is about the last one tried, or empty. */
export function SignIn({ complaint }: { complaint: string }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);

  function submit(event: Event) {
    event.preventDefault();
    setToken(field.current?.value.trim() ?? "");
  }
  return (
    <form class="message" onSubmit={submit}>
      <h3>This server needs its read token</h3>
      <p>
        It is in the file <code>read</code> that <code>emberline tokens</code> made. This browser will
        remember it.
      </p>
      <div class="actions">
        <input ref={field} type="password" aria-label="Token" size={36} required pattern="\s*[!-~]+\s*" />
        <button type="submit">Sign in</button>
      </div>
      {complaint && <p role="alert">{complaint}</p>}
    </form>
  );
}
