/** The hosts, or the timeline's groups, that are unlike the rest. */
import type { Outlier, OutliersReply } from "#replies";
import { useState } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { formatChange, formatValue } from "../format";
import { describeSpan, localTime, spanToRange } from "../state/range";
import { useView } from "../state/useView";
import { againstRest, describeAgainstRest } from "../state/view";
import { Icon } from "../ui/Icon";
import { FunctionLink, ViewLink } from "../ui/Link";

/** With fewer there is no rest, and nothing to say. */
const LEAST_VALUES = 3;
const FIRST_SHOWN = 2;

const valueOf = ({ labels }: Pick<Outlier, "labels">) => Object.values(labels)[0] ?? "";

/** A host that was odd for a part of the range is compared over that part. */
function useComparison(outlier: Outlier) {
  const view = useView();
  const [key = ""] = Object.keys(outlier.labels);
  return { ...againstRest(view, key, valueOf(outlier)), ...(outlier.is_part && spanToRange(outlier)) };
}

function Found({ outlier, reply }: { outlier: Outlier; reply: OutliersReply }) {
  const { function: name, short_name = "" } = outlier;
  return (
    <li>
      <ViewLink class="outlier" to={useComparison(outlier)} title={describeAgainstRest(valueOf(outlier))}>
        <Icon name="warning" /> <span class="name">{valueOf(outlier)}</span> {describeKind(outlier)}
      </ViewLink>{" "}
      <span>
        {name !== null && <FunctionLink to={{ ...outlier, name, short_name }} />}{" "}
        {describeCost(outlier, reply)}
        {outlier.is_part && ` · ${describeSpan(outlier)}`}
      </span>
    </li>
  );
}

function Doubtful({ outlier }: { outlier: Outlier }) {
  return (
    <ViewLink to={useComparison(outlier)} title={describeAgainstRest(valueOf(outlier))}>
      <span class="name">{valueOf(outlier)}</span> {describeKind(outlier)}
    </ViewLink>
  );
}

function Stopped({ reply: { stopped, stopped_count } }: { reply: OutliersReply }) {
  const [latest] = stopped;
  if (!latest) return null;
  return (
    <li title={stopped.map((each) => `${valueOf(each)}: ${localTime(each.until_ms)}`).join("\n")}>
      <span>
        <span class="name">{valueOf(latest)}</span> has sent nothing since {localTime(latest.until_ms)}
        {stopped_count > 1 && `, and ${stopped_count - 1} more stopped before it`}.
      </span>
    </li>
  );
}

function Verdict({ reply, by }: { reply: OutliersReply; by: string }) {
  const [isOpen, setOpen] = useState(false);
  const { outliers, doubtful, summary } = reply;
  const shown = isOpen ? outliers : outliers.slice(0, FIRST_SHOWN);
  return (
    <>
      {shown.map((outlier) => (
        <Found key={valueOf(outlier)} outlier={outlier} reply={reply} />
      ))}
      {outliers.length > FIRST_SHOWN && (
        <li>
          <button class="quiet" aria-expanded={isOpen} title={summary} onClick={() => setOpen(!isOpen)}>
            <span class="more">{outliers.length - FIRST_SHOWN} more</span>
          </button>
        </li>
      )}
      {outliers.length === 0 && doubtful.length > 0 && (
        <li>
          <span title={summary}>It cannot be told whether any {by} is unlike the rest. Furthest:</span>
          {doubtful.map((outlier) => (
            <Doubtful key={valueOf(outlier)} outlier={outlier} />
          ))}
        </li>
      )}
      {outliers.length + doubtful.length + reply.stopped_count === 0 && <li>{summary}</li>}
      <Stopped reply={reply} />
    </>
  );
}

export function Outliers() {
  const view = useView();
  const by = view.by || "host";
  const hasLabel = useQuery(api.labels(view, null)).data?.includes(by);
  const { data, error, stale } = useQuery(hasLabel ? api.outliers(view, by) : null);
  if (data ? data.compared < LEAST_VALUES : !error) return null;
  return (
    <ul class="outliers note" aria-label="Outliers">
      {error && <li>The search for outliers failed. {error}</li>}
      {stale ? <li>Looking for outliers…</li> : data && <Verdict reply={data} by={by} />}
    </ul>
  );
}

const PER: Record<OutliersReply["basis"], string> = {
  process_second: "/s",
  process: "",
  upload: " an upload",
};

function describeKind({ kind, doubt, value, usual }: Outlier): string {
  if (doubt) return `is ${doubt}`;
  if (kind === "different") return "does other work";
  return usual > 0 && value > 0 ? `${kind} ${formatChange({ base: usual, current: value })}` : kind;
}

/** Of its function, or with none of all that it does. */
function describeCost(outlier: Outlier, { unit, basis }: OutliersReply): string {
  const rate = (value: number) => formatValue(value, unit) + (value === 0 ? "" : PER[basis]);
  return `${rate(outlier.function_value ?? outlier.value)}, usually ${rate(outlier.function_usual ?? outlier.usual)}`;
}
