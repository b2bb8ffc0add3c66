import type { FunctionRow, Interval, TopReply } from "#replies";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import type { Query } from "../api/useQuery";
import { briefUnit, formatCount, formatInterval, formatShare, plural } from "../format";
import { hint, useShortcuts } from "../state/shortcuts";
import { CountsCalls, navigate, useView } from "../state/useView";
import { MAX_ROWS, nextOf, SORTS, type Sort } from "../state/view";
import { Calls } from "../ui/Calls";
import { Inlined, isRecursive, Meter, PerCall } from "../ui/Costs";
import { Amount } from "../ui/Estimate";
import { FunctionLink } from "../ui/Link";
import { Message } from "../ui/Message";
import { Loaded, Panel } from "../ui/Panel";

export function TopPanel({ top }: { top: Query<TopReply> }) {
  const view = useView();
  const sorts = useContext(CountsCalls) ? SORTS : SORTS.filter((sort) => sort !== "calls");
  const rows = top.data?.functions ?? [];
  const count = top.data?.function_count ?? 0;
  const hasMore = rows.length === view.rows && rows.length < count && view.rows < MAX_ROWS;

  // A link or another service can bring a sort by a column that this one lacks.
  const lacksSort = !sorts.some((sort) => sort === view.sort);
  useLayoutEffect(() => {
    if (lacksSort) navigate({ sort: "self" }, "replace");
  }, [lacksSort]);

  function step(by: 1 | -1) {
    const next = rows[Math.max(0, rows.findIndex((row) => row.name === view.function) + by)];
    if (next) navigate({ function: next.name }, view.function ? "replace" : "push");
  }
  function showMore() {
    if (hasMore) navigate({ rows: Math.min(MAX_ROWS, view.rows * 4) }, "replace");
  }
  useShortcuts({
    nextRow: () => step(1),
    previousRow: () => step(-1),
    sort: () => navigate({ sort: nextOf(sorts, view.sort) }),
    moreRows: showMore,
  });

  const tools = count > 0 && (
    <>
      <span class="note">
        {rows.length < count && `${formatCount(rows.length)} of `}
        {formatCount(count)}
        {view.search && " matching the search"}
      </span>
      <span class="spacer" />
      {hasMore && (
        <button class="quiet" title={hint("moreRows")} onClick={showMore}>
          Show more
        </button>
      )}
    </>
  );
  return (
    <Panel title="Functions" area="table" tools={tools}>
      <Loaded query={top}>
        {(data) =>
          data.functions.length > 0 ? (
            <Table top={data} />
          ) : (
            <Message title={view.search ? "No function matches the search" : "No functions"} />
          )
        }
      </Loaded>
    </Panel>
  );
}

function Table({ top }: { top: TopReply }) {
  const { function: selected } = useView();
  const counting = useContext(CountsCalls);
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (scroller.current) revealSelectedRow(scroller.current);
  }, [selected]);

  return (
    <div ref={scroller} class="scroller">
      <table
        class={`top ${top.functions.some((row) => row.calls_estimate !== undefined) ? "with-estimates" : ""}`}
      >
        <thead>
          <tr>
            <th scope="col">Function</th>
            <SortHeader sort="self" label="Self" />
            <SortHeader sort="total" label="Total" />
            {top.total_interval && (
              <th
                scope="col"
                class="number interval-column"
                title="Of the total, which is estimated from a sample"
              >
                95% interval
              </th>
            )}
            {counting && <SortHeader sort="calls" label="Calls" />}
            {counting && top.unit === "ns" && (
              <th
                scope="col"
                class="number per-call"
                title="The total of the calls that were counted, divided by their number. Recursive calls count as part of the outermost."
              >
                Per call
              </th>
            )}
          </tr>
        </thead>
        <tbody>
          {top.functions.map((row) => (
            <Row key={row.name} row={row} top={top} selected={row.name === selected} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Not scrollIntoView: on a narrow window that would also scroll the page away from the flame graph. */
function revealSelectedRow(scroller: HTMLElement): void {
  const row = scroller.querySelector<HTMLElement>("tr[aria-current]");
  if (!row) return;
  const headHeight = scroller.querySelector("thead")?.offsetHeight ?? 0;
  const least = row.offsetTop + row.offsetHeight - scroller.clientHeight;
  scroller.scrollTop = Math.min(row.offsetTop - headHeight, Math.max(scroller.scrollTop, least));
}

function SortHeader({ sort, label }: { sort: Sort; label: string }) {
  const sorted = useView().sort === sort;
  return (
    <th scope="col" class={`number by-${sort}`} aria-sort={sorted ? "descending" : undefined}>
      <button onClick={() => navigate({ sort })}>{label}</button>
    </th>
  );
}

function Row({ row, top, selected }: { row: FunctionRow; top: TopReply; selected: boolean }) {
  const counting = useContext(CountsCalls);
  const amount = (value: number, interval: Interval | undefined) => (
    <td class="number">
      <span class="amount">
        <span>
          <Amount value={value} interval={interval} unit={briefUnit(top.unit)} />
        </span>
        <small>{formatShare(value, top.total)}</small>
        <Meter part={value} whole={top.total} />
      </span>
    </td>
  );
  return (
    <tr aria-current={selected || undefined} onClick={() => navigate({ function: row.name })}>
      <th scope="row">
        <FunctionLink to={row} />
        <Inlined if={row.inlined} />
        <small class="module">{row.module}</small>
      </th>
      {amount(row.self, row.self_interval)}
      {amount(row.total, row.total_interval)}
      {top.total_interval && (
        <td class="number interval-column">
          {row.total_interval ? formatInterval(row.total_interval, top.unit) : "–"}
        </td>
      )}
      {counting && (
        <td class="number">
          <Calls of={row} />
        </td>
      )}
      {counting && top.unit === "ns" && (
        <td class="number per-call">
          {isRecursive(row) && (
            <abbr
              class="recursive"
              title={`It is recursive. This is the mean of its ${plural(row.outermost_calls ?? 0, "outermost call")}.`}
            >
              ↻{" "}
            </abbr>
          )}
          <PerCall of={row} unit={top.unit} />
        </td>
      )}
    </tr>
  );
}
