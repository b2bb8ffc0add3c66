import { useLayoutEffect, useMemo, useState } from "preact/hooks";

const discards = new Set<() => void>();

// Ahead of the listener that draws the new view: to remove a field that has the focus counts as leaving it.
addEventListener("popstate", () => discards.forEach((discard) => discard()));

/** What is being typed over a value from the URL, or null. Back and Forward discard it, or it would undo them. */
export function useDraft() {
  const [draft, setShown] = useState<string | null>(null);
  const editor = useMemo(() => {
    let latest: string | null = null;
    const setDraft = (text: string | null) => setShown((latest = text));
    /** Ends the editing, and gives what was typed. */
    function takeDraft() {
      const text = latest;
      setDraft(null);
      return text;
    }
    return { setDraft, takeDraft };
  }, []);
  useLayoutEffect(() => {
    discards.add(editor.takeDraft);
    return () => void discards.delete(editor.takeDraft);
  }, [editor]);
  return { draft, ...editor };
}
