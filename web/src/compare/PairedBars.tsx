import type { Pair } from "../api/replies";

/** Two shares, the base's above. */
export function PairedBars({ pair }: { pair: Pair }) {
  return (
    <span class="paired-bars" aria-hidden="true">
      <span style={{ width: `${100 * pair.base}%` }} />
      <span style={{ width: `${100 * pair.current}%` }} />
    </span>
  );
}
