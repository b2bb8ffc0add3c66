import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../format";

const FIRST_ITEMS = 6;

interface Props<T> {
  label: string;
  items: readonly T[];
  /** Renders one <li>. */
  children: (item: T, index: number) => ComponentChildren;
}

/** The head of a ranked list, with a button for more of it. */
export function ShortList<T>({ label, items, children }: Props<T>) {
  const [limit, setLimit] = useState(FIRST_ITEMS);
  // A button in place of a single item would save nothing.
  const shown = items.length > limit + 1 ? items.slice(0, limit) : items;
  return (
    <>
      <ol class="ranking" aria-label={label}>
        {shown.map(children)}
      </ol>
      {shown.length < items.length && (
        <button class="quiet" onClick={() => setLimit(limit * 8)}>
          {formatCount(items.length - shown.length)} more…
        </button>
      )}
    </>
  );
}
