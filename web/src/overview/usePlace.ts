import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Where the list was left. `opened` is the address of the link that had the focus. */
let left: { search: string; limit: number; scrollY: number; opened: string | null } | undefined;

/** A list's length, scrolling and focus, which it gets back when it is next shown with the same search. */
export function usePlace(search: string, firstLimit: number) {
  const [place] = useState(left?.search === search ? left : undefined);
  const [limit, setLimit] = useState(place?.limit ?? firstLimit);
  const list = useRef<HTMLUListElement>(null);

  useLayoutEffect(() => {
    const links = [...(list.current?.querySelectorAll("a") ?? [])];
    links.find((link) => link.href === place?.opened)?.focus({ preventScroll: true });
    scrollTo(0, place?.scrollY ?? 0);
    return () => scrollTo(0, 0);
  }, [place]);

  // By the time that the list is removed, the page is too short to say where it was.
  useLayoutEffect(() => {
    function note() {
      const opened = document.activeElement instanceof HTMLAnchorElement ? document.activeElement.href : null;
      left = { search, limit, scrollY, opened };
    }
    const shown = new AbortController();
    for (const type of ["scroll", "focusin"]) addEventListener(type, note, { signal: shown.signal });
    note();
    return () => shown.abort();
  }, [search, limit]);

  return { list, limit, setLimit };
}
