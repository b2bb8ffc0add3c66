import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, ApiError, send } from "../api/requests";
import { boundToText, textToBound, type Range } from "../state/range";
import { useView } from "../state/useView";

/** The server's message starts with the parameter that it is about. */
function fieldErrorIn(message: string): { end: keyof Range; text: string } | null {
  if (/^from \(.*\) is after until/.test(message)) return { end: "until", text: "This is before the start." };
  // The note below the fields says what may be written.
  const [, end, text] = /^(from|until): (.*?)(?:; write Unix seconds, now-.*)?$/.exec(message) ?? [];
  return end ? { end: end as keyof Range, text: `${text}.` } : null;
}

/** Two typed times. They are applied only once the server has not refused them. */
export function CustomRange({ initial, onChoose }: { initial: Range; onChoose: (range: Range) => void }) {
  const view = useView();
  const id = useId();
  const [typed, setTyped] = useState({ from: boundToText(initial.from), until: boundToText(initial.until) });
  const [invalid, setInvalid] = useState<ReturnType<typeof fieldErrorIn>>(null);
  const checking = useRef(new AbortController());
  useLayoutEffect(() => () => checking.current.abort(), []);

  /** An end that was not edited stays as it is: when clocks go back, one local time is two instants. */
  const bound = (end: keyof Range) =>
    typed[end] === boundToText(initial[end]) ? initial[end] : textToBound(typed[end]);

  async function apply(form: HTMLFormElement) {
    checking.current.abort();
    const { signal } = (checking.current = new AbortController());
    const range = { from: bound("from"), until: bound("until") };
    const found = await send(api.servicesIn({ ...view, ...range, match: "" }), signal).then(
      () => null,
      (error: unknown) => (error instanceof ApiError ? fieldErrorIn(error.message) : null),
    );
    if (signal.aborted) return;
    setInvalid(found);
    if (found) form.querySelector<HTMLElement>(`[name=${found.end}]`)?.focus();
    else onChoose(range);
  }
  const field = (end: keyof Range, label: string, placeholder: string) => (
    <div>
      <label>
        {label}
        <input
          name={end}
          autofocus={end === "from"}
          autocomplete="off"
          spellcheck={false}
          placeholder={placeholder}
          aria-invalid={invalid?.end === end}
          aria-describedby={invalid?.end === end ? id : undefined}
          value={typed[end]}
          onInput={(event) => {
            setTyped({ ...typed, [end]: event.currentTarget.value });
            setInvalid(null);
          }}
        />
      </label>
      {invalid?.end === end && (
        <p id={id} class="field-error" role="alert">
          {invalid.text}
        </p>
      )}
    </div>
  );
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        void apply(event.currentTarget);
      }}
    >
      {field("from", "From", "the first upload")}
      {field("until", "Until", "now")}
      <p class="note">
        <code>now-90m</code>, a local time such as <code>2026-03-01 14:00</code>, RFC 3339 or Unix seconds.
      </p>
      <button class="primary">Apply</button>
    </form>
  );
}
