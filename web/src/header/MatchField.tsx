import type { TargetedKeyboardEvent } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { complete, splitMatchers, partialMatcherAt, type PartialMatcher } from "../state/matchers";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { Icon } from "../ui/Icon";
import { useDraft } from "../ui/useDraft";

const MAX_CHOICES = 10;

const FIELDS = {
  match: { label: "Label matchers", action: "match", placeholder: 'Labels: env="prod", host=~"web-.*"' },
  base_match: { label: "Labels of the base", action: "baseMatch", placeholder: "The same labels" },
} as const;

/** Keys, or one key's values, among the series that the earlier matchers leave. */
function useChoices(partial: PartialMatcher | null): string[] {
  const view = useView();
  const match = splitMatchers(partial?.kept ?? "")
    .slice(0, -1)
    .join(",");
  const { data, stale } = useQuery(
    partial && api.labels({ ...view, match, from: "", until: "" }, partial.key),
  );
  const word = partial?.word.toLowerCase() ?? "";
  return stale
    ? []
    : (data ?? []).filter((choice) => choice.toLowerCase().includes(word)).slice(0, MAX_CHOICES);
}

/** Half a matcher is an error, so the text applies on Enter or on leaving the field. */
export function MatchField({ field }: { field: keyof typeof FIELDS }) {
  const { label, action, placeholder } = FIELDS[field];
  const applied = useView()[field];
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const { draft, setDraft, takeDraft } = useDraft();
  const [active, setActive] = useState(-1);
  const partial = draft === null ? null : partialMatcherAt(draft);
  const choices = useChoices(partial);
  useShortcuts({ [action]: () => input.current?.select() });

  function edit(text: string) {
    setDraft(text);
    setActive(-1);
  }
  function choose(choice: string) {
    if (!partial || !input.current) return;
    edit(complete(partial, choice));
    if (partial.key !== null) input.current.blur();
  }
  function onKeyDown(event: TargetedKeyboardEvent<HTMLInputElement>) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = choices[event.key === "Tab" && partial?.word ? Math.max(active, 0) : active];
    if (step) setActive(Math.max(-1, Math.min(choices.length - 1, active + step)));
    else if (chosen !== undefined && (event.key === "Enter" || event.key === "Tab")) choose(chosen);
    else if (event.key === "Escape" || event.key === "Enter") {
      if (event.key === "Escape") setDraft(null);
      event.currentTarget.blur();
    } else return;
    event.preventDefault();
  }
  return (
    <div class="field match" title={hint(action)}>
      <Icon name="filter" />
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-expanded={choices.length > 0}
        aria-controls={id}
        aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
        placeholder={placeholder}
        spellcheck={false}
        autocomplete="off"
        value={draft ?? applied}
        onFocus={() => edit(draft ?? applied)}
        onInput={(event) => edit(event.currentTarget.value)}
        onKeyDown={onKeyDown}
        onBlur={(event) => {
          // It is the window that has lost the focus, as when a value is copied from another.
          if (document.activeElement === event.currentTarget) return;
          const text = takeDraft();
          if (text !== null) navigate({ [field]: text.trim() });
        }}
      />
      {/* A press on a choice must not take the focus, which would apply the half-typed text. */}
      <ul
        id={id}
        class="choices"
        role="listbox"
        aria-label="Completions"
        hidden={choices.length === 0}
        onMouseDown={(event) => event.preventDefault()}
      >
        {choices.map((choice, index) => (
          <li
            key={choice}
            id={`${id}-${index}`}
            class="name"
            role="option"
            aria-selected={index === active}
            onClick={() => choose(choice)}
          >
            {choice}
          </li>
        ))}
      </ul>
    </div>
  );
}
