import type { TargetedKeyboardEvent } from "preact";
import { useCallback, useLayoutEffect, useRef } from "preact/hooks";
import { useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { Icon } from "./Icon";
import { useDraft } from "./useDraft";

/** Each search is a query over all the data, so it waits for a gap in the typing. */
const TYPING_GAP_MS = 150;

export function SearchField({ label }: { label: string }) {
  const { search } = useView();
  const input = useRef<HTMLInputElement>(null);
  const { draft, setDraft, takeDraft } = useDraft();
  useShortcuts({ search: () => input.current?.select() });

  const commit = useCallback(
    // Back undoes a whole search, not its last letter.
    (text: string) => navigate({ search: text.trim() }, search && text.trim() ? "replace" : "push"),
    [search],
  );
  // The draft stays until the field is left, since a space at its end may be the middle of a name.
  useLayoutEffect(() => {
    if (draft === null) return undefined;
    const timer = setTimeout(() => commit(draft), TYPING_GAP_MS);
    return () => clearTimeout(timer);
  }, [draft, commit]);

  function onKeyDown(event: TargetedKeyboardEvent<HTMLInputElement>) {
    if (event.key === "Escape") setDraft("");
    if (event.key === "Enter" || event.key === "Escape") event.currentTarget.blur();
  }

  return (
    <label class="field search">
      <Icon name="search" />
      <input
        ref={input}
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        autocomplete="off"
        value={draft ?? search}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onKeyDown={onKeyDown}
        onBlur={() => {
          const text = takeDraft();
          if (text !== null) commit(text);
        }}
      />
      <kbd>/</kbd>
    </label>
  );
}
