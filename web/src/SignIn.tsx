import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { setToken } from "./state/token";
import { TokenField } from "./ui/TokenField";

/** What a server with tokens shows first. `error` is about the last one tried, or empty. */
export function SignIn({ error }: { error: string }) {
  const field = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState("");
  useLayoutEffect(() => field.current?.focus(), []);

  function submit(event: Event) {
    event.preventDefault();
    setToken(typed);
  }
  return (
    <form class="message" onSubmit={submit}>
      <h3>This server needs its read token</h3>
      <p>
        It is in the file <code>read</code> that <code>emberline tokens</code> made. This browser will
        remember it.
      </p>
      <div class="actions">
        <TokenField inputRef={field} label="Token" required value={typed} onChange={setTyped} />
        <button type="submit">Sign in</button>
      </div>
      {error && <p role="alert">{error}</p>}
    </form>
  );
}
