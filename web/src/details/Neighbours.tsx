import type { FunctionReply } from "#replies";
import { useContext } from "preact/hooks";
import { formatShare, plural } from "../format";
import { CountsCalls } from "../state/useView";
import { AtLeast, Inlined, Meter, UncountedNote } from "../ui/Costs";
import { Amount } from "../ui/Estimate";
import { FunctionLink } from "../ui/Link";
import { ShortList } from "../ui/ShortList";

const SIDES = {
  callers: { title: "Callers", none: "None: it is the outermost frame." },
  callees: { title: "Callees", none: "None that was recorded." },
};

/** Shares are of the selected function's total. */
export function Neighbours({ reply, side }: { reply: FunctionReply; side: keyof typeof SIDES }) {
  const { title, none } = SIDES[side];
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
            {counting && !neighbour.inlined && (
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
      {reply.has_uncounted && side === "callers" && reply.callers.length > 0 && <UncountedNote />}
    </section>
  );
}
