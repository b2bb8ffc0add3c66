/** The forms that make a probe and end one. */
import type { ListedProbe } from "#replies";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Dialog } from "../ui/Dialog";
import { Warning } from "../ui/Message";
import { TokenField } from "../ui/TokenField";
import type { Draft } from "./describe";
import type { Probes } from "./useProbes";

interface FormProps {
  title: string;
  action: string;
  probes: Probes;
  send: () => Promise<void>;
  onClose: () => void;
  children: ComponentChildren;
}

function ProbeForm({ title, action, probes, send, onClose, children }: FormProps) {
  const [error, setError] = useState("");
  function submit(event: Event) {
    event.preventDefault();
    send().then(onClose, (failure: unknown) => setError((failure as Error).message));
  }
  return (
    <Dialog title={title} class="upload probe-form" onClose={onClose}>
      <form onSubmit={submit}>
        {children}
        {probes.takes_values && (
          <>
            <label>
              Admin token
              <TokenField autofocus value={probes.token} onChange={probes.setToken} />
            </label>
            <p class="note">
              It is in the file <code>admin</code> that <code>emberline tokens</code> made. It is not needed
              if you signed in as admin.
            </p>
          </>
        )}
        {error && <Warning>{error}</Warning>}
        <footer>
          <button class="primary">{action}</button>
        </footer>
      </form>
    </Dialog>
  );
}

interface AddProps {
  probes: Probes;
  first: Draft;
  /** Otherwise it has been opened only to ask for the token. */
  asksForValues: boolean;
  onClose: () => void;
}

export function AddDialog({ probes, first, asksForValues, onClose }: AddProps) {
  const [draft, setDraft] = useState(first);
  const field = (name: keyof Draft, label: string, placeholder = "") => (
    <label>
      {label}
      <input
        autofocus={name === "values" && asksForValues}
        disabled={name === "values" && !probes.takes_values}
        spellcheck={false}
        placeholder={placeholder}
        value={draft[name]}
        onInput={(event) => setDraft({ ...draft, [name]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <ProbeForm
      title="Count a function"
      action="Count"
      probes={probes}
      send={() => probes.add(draft)}
      onClose={onClose}
    >
      {field("function", "Function")}
      {field("values", "Values", probes.takes_values ? "arg1 ret" : "")}
      {probes.takes_values ? (
        <p class="note">
          With debug information, also <code>size</code> or <code>{"c->argc"}</code>. End one with{" "}
          <code>:str</code> to read a C string.
        </p>
      ) : (
        <p class="note">
          A server with no tokens takes only counts, since anyone who can reach it could read a program's
          data. Start it with <code>--tokens</code>.
        </p>
      )}
      {field("match", "In processes with the labels", "all of the service's")}
      {field("for", "For", "15m")}
    </ProbeForm>
  );
}

export function EndDialog({
  probes,
  probe,
  onClose,
}: {
  probes: Probes;
  probe: ListedProbe;
  onClose: () => void;
}) {
  return (
    <ProbeForm
      title="End a probe"
      action="End it"
      probes={probes}
      send={() => probes.end(probe.id)}
      onClose={onClose}
    >
      <p class="name">{probe.function}</p>
    </ProbeForm>
  );
}
