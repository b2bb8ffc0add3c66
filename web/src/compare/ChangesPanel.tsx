/** The ranked changes, and the latencies and values that moved. */
import type { Change, ComparisonReply } from "#replies";
import type { ComponentChildren } from "preact";
import type { Query } from "../api/useQuery";
import { formatCount, formatDuration, formatShare, formatValue, plural } from "../format";
import { useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { Roughly } from "../ui/Calls";
import { FunctionLink } from "../ui/Link";
import { Loaded, Panel } from "../ui/Panel";
import { ShortList } from "../ui/ShortList";
import { Arrow, Delta, PairedBars } from "./BeforeAndAfter";
import { CAUSES, describeBasis } from "./describe";
import { InTime, Outcome } from "./Outcome";

export function ChangesPanel({ comparison }: { comparison: Query<ComparisonReply> }) {
  const { function: chosen } = useView();
  const names = comparison.data?.changes.map(({ name }) => name) ?? [];
  const selected = chosen || names[0];
  function step(by: 1 | -1) {
    const next = names[Math.max(0, names.indexOf(selected ?? "") + by)];
    if (next) navigate({ function: next }, chosen ? "replace" : "push");
  }
  useShortcuts({ nextRow: () => step(1), previousRow: () => step(-1) });
  return (
    <Panel title="What changed" area="details">
      <div class="scroller details" tabIndex={0}>
        <Loaded query={comparison}>{(reply) => <Changes reply={reply} selected={selected} />}</Loaded>
      </div>
    </Panel>
  );
}

function Changes({ reply, selected }: { reply: ComparisonReply; selected: string | undefined }) {
  const format = (value: number) => formatValue(value, reply.unit);
  const whole = { base: reply.base.total, current: reply.current.total };
  const significant = reply.changes.filter((change) => change.significant);
  const origins = significant.filter(({ leads }) => leads);
  const insignificant = reply.changes.filter((change) => !change.significant);
  const card = (change: Change) => (
    <Card key={change.name} change={change} format={format} isSelected={change.name === selected}>
      {significant
        .filter(({ origin, leads }) => change.significant && origin === change.origin && !leads)
        .map((member) => (
          <li key={member.name}>
            <FunctionLink to={member} />
            <small>{CAUSES[member.cause]}</small>
            <Delta pair={member.cost} />
          </li>
        ))}
    </Card>
  );
  return (
    <>
      <section
        class="summary"
        aria-label="In all"
        title={`${plural(reply.base.uploads, "upload")} in the base, and ${formatCount(reply.current.uploads)} now`}
      >
        <p class="headline">
          <Arrow pair={whole} format={format} /> <Delta pair={whole} />
        </p>
        <p class="note">
          {reply.metric} {describeBasis(reply)}
        </p>
      </section>
      <Outcome reply={reply} />
      <ShortList label="Significant changes" items={origins}>
        {card}
      </ShortList>
      <MovedValues moved={reply.values} />
      <MovedLatencies moved={reply.latencies} />
      {insignificant.length > 0 && (
        <section>
          <details open={reply.outcome === "undecided"}>
            <summary>Largest differences that may be noise</summary>
            <ShortList label="Changes that may be noise" items={insignificant}>
              {card}
            </ShortList>
          </details>
        </section>
      )}
    </>
  );
}

interface CardProps {
  change: Change;
  format: (value: number) => string;
  isSelected: boolean;
  /** The changes below it, as <li>. */
  children: ComponentChildren[];
}

function Card({ change, format, isSelected, children }: CardProps) {
  const { name, origin, cause, measure, replaces, split } = change;
  const cost = measure === "self" ? change.self : change.cost;
  return (
    <li class="change" aria-current={isSelected || undefined} onClick={() => navigate({ function: name })}>
      <FunctionLink to={change} />
      {CAUSES[cause] && <span class="badge">{CAUSES[cause]}</span>}
      {measure === "self" && <span class="badge">its own code</span>}
      <Delta pair={measure === "per_call" && split ? split.per_call : cost} />
      <p class="note">
        <Arrow pair={cost} format={format} />
        {origin !== name && <span class="name"> · from {origin}</span>}
        {replaces !== null && <span class="name"> · in place of {replaces}</span>}
        {split && measure !== "self" && (
          <>
            {" · "}calls {split.estimated && <Roughly />}
            <Delta pair={split.calls} />, each {split.estimated && <Roughly />}
            <Delta pair={split.per_call} />
          </>
        )}
      </p>
      <InTime change={change} format={format} />
      {children.length > 0 && <ul aria-label="Below it">{children}</ul>}
    </li>
  );
}

const percent = (share: number) => formatShare(share, 1);

function MovedValues({ moved }: { moved: ComparisonReply["values"] }) {
  if (moved.length === 0) return null;
  return (
    <section>
      <h3>Values that moved</h3>
      <ShortList label="Values that moved" items={moved}>
        {(shift, index) => (
          <li key={index}>
            {shift.function === null ? (
              <span class="name">{shift.name}</span>
            ) : (
              <FunctionLink to={{ name: shift.function, short_name: shift.name }} />
            )}
            <span class="badge name">{shift.and_above ? `≥ ${shift.value}` : shift.value}</span>
            <Arrow pair={shift.share} format={percent} />
            <PairedBars pair={shift.share} />
          </li>
        )}
      </ShortList>
    </section>
  );
}

function MovedLatencies({ moved }: { moved: ComparisonReply["latencies"] }) {
  if (moved.length === 0) return null;
  return (
    <section>
      <h3>Mean latencies that moved</h3>
      <ShortList label="Latencies that moved" items={moved}>
        {(shift) => (
          <li key={shift.name}>
            <FunctionLink to={shift} />
            <Arrow pair={shift.mean_ns} format={formatDuration} />
            <Delta pair={shift.mean_ns} />
          </li>
        )}
      </ShortList>
    </section>
  );
}
