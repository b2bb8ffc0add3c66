import { useEffect, useState } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { BeforeAndAfter } from "../compare/BeforeAndAfter";
import { formatDuration, formatShare, formatValue } from "../format";
import { useView } from "../state/useView";
import { Costs, Inlined } from "../ui/Costs";
import { Amount, IntervalNote } from "../ui/Estimate";
import type { Box } from "./layout";
import { frameAt, ROOT, sidesAt, type Tree } from "./tree";

/** A pointer that is only passing over a frame asks the server nothing. */
const DWELL_MS = 120;

/** What the tooltip says of a box. */
export function BoxSummary({ tree, box, sites }: { tree: Tree; box: Box; sites: ReadonlySet<string> }) {
  const { unit, total } = tree.reply;
  const isDifference = sidesAt(tree, ROOT) !== null;
  if (box.kind === "narrow") return <p>Frames too narrow to draw. Zoom in on their caller to see them.</p>;
  if (box.kind === "pruned")
    return (
      <p>
        {isDifference ? "Small" : `${formatValue(tree.pruned[box.node]!, unit)} in small`} frames that were
        left out of the drawing. Zoom in on their caller to fetch them.
      </p>
    );

  const frame = frameAt(tree, box.node);
  if (box.node === ROOT && !isDifference)
    return (
      <p>
        Everything in this selection: <Amount value={total} interval={frame.total_interval} unit={unit} />
        <IntervalNote interval={frame.total_interval} unit={unit} />
      </p>
    );
  return (
    <>
      <p class="tooltip-title name">
        {frame.shortName}
        <Inlined if={frame.inlined} />
      </p>
      {box.node !== ROOT && frame.name !== frame.shortName && <p class="tooltip-note name">{frame.name}</p>}
      {frame.module && <p class="tooltip-note">{frame.module}</p>}
      <Figures tree={tree} node={box.node} />
      {sites.has(frame.name) && <p class="tooltip-note">● It records values. Select it to see them.</p>}
    </>
  );
}

function Figures({ tree, node }: { tree: Tree; node: number }) {
  const { invert } = useView();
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
  return (
    <>
      <Costs of={frame} whole={total} unit={unit} />
      {frame.calls !== null && <Percentiles key={frame.name} name={frame.name} />}
    </>
  );
}

function Percentiles({ name }: { name: string }) {
  const view = useView();
  const [hasDwelt, setHasDwelt] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setHasDwelt(true), DWELL_MS);
    return () => clearTimeout(timer);
  }, []);
  const { data } = useQuery(hasDwelt ? api.latency({ ...view, function: name }) : null);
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
