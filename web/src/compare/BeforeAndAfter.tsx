import type { Pair } from "#replies";
import { formatChange } from "../format";

/** Coloured by its direction, which its sign gives too. A small one is neither. */
export function Delta({ pair }: { pair: Pair }) {
  const isLarge =
    Math.abs(pair.current - pair.base) >= 0.1 * Math.abs(pair.base) && pair.current !== pair.base;
  return (
    <span class={`delta ${isLarge ? (pair.current > pair.base ? "more" : "less") : ""}`}>
      {formatChange(pair)}
    </span>
  );
}

export function Arrow({ pair, format }: { pair: Pair; format: (value: number) => string }) {
  return (
    <span class="arrow">
      {format(pair.base)} → <strong>{format(pair.current)}</strong>
    </span>
  );
}

/** One row of a <dl class="pairs">. */
export function BeforeAndAfter({
  name,
  pair,
  format,
}: {
  name: string;
  pair: Pair;
  format: (value: number) => string;
}) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        <Arrow pair={pair} format={format} />
      </dd>
      <dd>
        <Delta pair={pair} />
      </dd>
    </div>
  );
}

/** Two shares, the base's above. */
export function PairedBars({ pair }: { pair: Pair }) {
  return (
    <span class="paired-bars" aria-hidden="true">
      <span style={{ width: `${100 * pair.base}%` }} />
      <span style={{ width: `${100 * pair.current}%` }} />
    </span>
  );
}
