import type { FunctionReply } from "#replies";
import { useContext } from "preact/hooks";
import { formatShare, plural } from "../format";
import { CountsCalls } from "../state/useView";
import { isCount } from "../state/view";
import { AtLeast, UncountedNote } from "../ui/Calls";
import { Inlined, Meter } from "../ui/Costs";
import { Amount } from "../ui/Estimate";
import { FunctionLink } from "../ui/Link";
import { ShortList } from "../ui/ShortList";

const SIDES = {
  callers: { title: "Callers", none: "None: it is the outermost frame." },
  callees: { title: "Callees", none: "None that was recorded." },
};

/** The paths of a patched program's calls hold only the functions that are counted. */
const COUNTED_SIDES = {
  callers: { title: "Nearest counted callers", none: "None of its callers is counted." },
  callees: { title: "Nearest counted callees", none: "None of its callees is counted." },
};

/** Shares are of the selected function's total. */
export function Neighbours({ reply, side }: { reply: FunctionReply; side: keyof typeof SIDES }) {
  const isByCounts = reply.patched && isCount(reply.metric);
  const { title, none } = (isByCounts ? COUNTED_SIDES : SIDES)[side];
  const counting = useContext(CountsCalls);
  const whole = reply.function.total;
  return (
    <section>
      <h3>{title}</h3>
      {reply[side].length === 0 && <p class="note">{none}</p>}
      <ShortList label={title} items={reply[side]}>
        {(neighbour) => (
          <li key={neighbour.name}>
            <FunctionLink to={neighbour} />
            <Inlined if={neighbour.inlined} />
            {counting && !neighbour.inlined && (neighbour.calls !== null || !reply.patched) && (
              <small>
                {neighbour.partial && neighbour.calls !== null && <AtLeast />}
                {neighbour.calls === null ? "calls unknown" : plural(neighbour.calls, "call")}
              </small>
            )}
            <span class="number">
              <Amount value={neighbour.total} interval={neighbour.total_interval} unit={reply.unit} />
            </span>
            <small class="share">{formatShare(neighbour.total, whole)}</small>
            <Meter part={neighbour.total} whole={whole} />
          </li>
        )}
      </ShortList>
      {reply.has_uncounted && !reply.patched && side === "callers" && reply.callers.length > 0 && (
        <UncountedNote />
      )}
    </section>
  );
}
