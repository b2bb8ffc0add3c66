import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Where the list was left. `opened` is the address of the link that had the focus. */
let saved: { search: string; limit: number; scrollY: number; opened: string | null } | undefined;

/** A list's length, scrolling and focus, which it gets back when it is next shown with the same search. */
export function useScrollRestoration(search: string, firstLimit: number) {
  const [restored] = useState(saved?.search === search ? saved : undefined);
  const [limit, setLimit] = useState(restored?.limit ?? firstLimit);
  const list = useRef<HTMLUListElement>(null);

  useLayoutEffect(() => {
    const links = [...(list.current?.querySelectorAll("a") ?? [])];
    links.find((link) => link.href === restored?.opened)?.focus({ preventScroll: true });
    scrollTo(0, restored?.scrollY ?? 0);
    return () => scrollTo(0, 0);
  }, [restored]);

  // By the time that the list is removed, the page is too short to say where it was.
  useLayoutEffect(() => {
    function save() {
      const opened = document.activeElement instanceof HTMLAnchorElement ? document.activeElement.href : null;
      saved = { search, limit, scrollY, opened };
    }
    const shown = new AbortController();
    for (const type of ["scroll", "focusin"]) addEventListener(type, save, { signal: shown.signal });
    save();
    return () => shown.abort();
  }, [search, limit]);

  return { list, limit, setLimit };
}
