import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { Icon } from "./Icon";

/** Each search is a query over all the data, so it waits for a gap in the typing. */
const TYPING_GAP_MS = 150;

export function SearchField({ label }: { label: string }) {
  const { search } = useView();
  const input = useRef<HTMLInputElement>(null);
  /** What has been typed and is not yet in the URL. */
  const [draft, setDraft] = useState<string | null>(null);
  useShortcuts({ search: () => input.current?.select() });

  const commit = useCallback(
    (text: string) => {
      // Back undoes a whole search, not its last letter.
      navigate({ search: text }, search && text ? "replace" : "push");
      setDraft(null);
    },
    [search],
  );
  useLayoutEffect(() => {
    if (draft === null) return undefined;
    const timer = setTimeout(() => commit(draft), TYPING_GAP_MS);
    return () => clearTimeout(timer);
  }, [draft, commit]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    commit(event.key === "Enter" ? (draft ?? search) : "");
    input.current?.blur();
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
      />
      <kbd>/</kbd>
    </label>
  );
}
