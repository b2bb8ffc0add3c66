import { useContext, useEffect, useState } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { BeforeAndAfter } from "../compare/BeforeAndAfter";
import { formatDuration, formatShare, formatValue, plural } from "../format";
import { CountsCalls, useView } from "../state/useView";
import { lacksCount } from "../ui/Calls";
import { Costs, Inlined } from "../ui/Costs";
import { Amount, IntervalNote } from "../ui/Estimate";
import type { Rest } from "./layout";
import type { Search } from "./search";
import { frameAt, functionCountAt, isNested, ROOT, sidesAt, type Tree } from "./tree";
import { RANGE_CALLEES } from "./zoom";

/** A pointer that is only passing over a frame asks the server nothing. */
const HOVER_DELAY_MS = 120;

/** What the tooltip says of a grey block. */
export function RestSummary({ tree, rest, search }: { tree: Tree; rest: Rest; search: Search | null }) {
  const { unit, total, sides } = tree.reply;
  const matched = search?.weightIn(rest) ?? 0;
  const amount = (weight: number) =>
    `${sides ? "" : `${formatValue(weight, unit)} · `}${formatShare(weight, total)}`;
  return (
    <>
      <p class="tooltip-title">{plural(rest.count, "small frame")}, left out of the drawing</p>
      <p>{amount(rest.weight)}</p>
      {matched > 0 && <p>Matched in them or below: {amount(matched)}</p>}
      <p class="tooltip-note">
        Click to zoom to{" "}
        {matched > 0 && search?.pathIn(rest)
          ? "the widest match"
          : rest.count > RANGE_CALLEES
            ? `the largest ${RANGE_CALLEES}`
            : "this block"}
        .
      </p>
    </>
  );
}

/** What it says of a frame. */
export function BoxSummary({ tree, node, sites }: { tree: Tree; node: number; sites: ReadonlySet<string> }) {
  const { unit, total } = tree.reply;
  const isDifference = sidesAt(tree, ROOT) !== null;
  const frame = frameAt(tree, node);
  if (node === ROOT && !isDifference)
    return (
      <p>
        Everything in this selection: <Amount value={total} interval={frame.total_interval} unit={unit} />
        <IntervalNote interval={frame.total_interval} unit={unit} />
      </p>
    );
  return (
    <>
      <p class="tooltip-title name">
        {frame.displayName}
        <Inlined if={frame.inlined} />
      </p>
      {node !== ROOT && frame.name !== frame.displayName && <p class="tooltip-note name">{frame.name}</p>}
      {frame.module && <p class="tooltip-note">{frame.module}</p>}
      <Figures tree={tree} node={node} />
      {sites.has(frame.name) && <p class="tooltip-note">● It records values. Select it to see them.</p>}
    </>
  );
}

function Figures({ tree, node }: { tree: Tree; node: number }) {
  const { invert } = useView();
  const counting = useContext(CountsCalls);
  const { unit, total } = tree.reply;
  const frame = frameAt(tree, node);
  const sides = sidesAt(tree, node);
  const format = (value: number) => formatValue(value, unit);
  if (sides)
    return (
      <dl class="pairs">
        <BeforeAndAfter name={invert ? "Self, this way" : "Total"} pair={sides.total} format={format} />
        {!invert && <BeforeAndAfter name="Self" pair={sides.self} format={format} />}
      </dl>
    );
  if (invert)
    return (
      <p>
        <strong>
          <Amount value={frame.total} interval={frame.total_interval} unit={unit} />
        </strong>{" "}
        <small>{formatShare(frame.total, total)}</small>{" "}
        {tree.parent[node] === ROOT ? "in its own code" : "of the top frame's own came through here"}
        <IntervalNote interval={frame.total_interval} unit={unit} />
      </p>
    );
  // An agent folds deep recursion onto frames like this one, whose calls may then lie within each other.
  const outermost_calls = isNested(tree, node) ? null : frame.calls;
  const count = functionCountAt(tree, node);
  return (
    <>
      <Costs of={{ ...frame, outermost_calls, ...count }} whole={total} unit={unit} allCallers={!!count} />
      {(frame.calls !== null || count) && <Percentiles key={frame.name} name={frame.name} />}
      {counting && !count && lacksCount(frame) && (
        <p class="tooltip-note">Select it to see how to count its calls.</p>
      )}
    </>
  );
}

function Percentiles({ name }: { name: string }) {
  const view = useView();
  const [isHeld, setHeld] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setHeld(true), HOVER_DELAY_MS);
    return () => clearTimeout(timer);
  }, []);
  const { data } = useQuery(isHeld ? api.latency({ ...view, function: name }) : null);
  const show = (ns: number | null | undefined) =>
    ns === undefined ? "…" : ns === null ? "–" : formatDuration(ns);
  return (
    <dl class="figures">
      {Object.entries({ p50: data?.p50_ns, p99: data?.p99_ns }).map(([percentile, ns]) => (
        <div key={percentile}>
          <dt>{percentile}, all callers</dt>
          <dd>{show(ns)}</dd>
        </div>
      ))}
    </dl>
  );
}
