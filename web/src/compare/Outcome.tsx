/** Which of the three answers a comparison gives, and when a change happened. */
import type { Change, ComparisonReply } from "#replies";
import { describeSpan } from "../state/range";
import { Warning } from "../ui/Message";

export function Outcome({ reply }: { reply: ComparisonReply }) {
  const { outcome, summary, note, caveats } = reply;
  return (
    <>
      {outcome === "undecided" ? (
        <Warning>
          <strong>{summary}</strong> {note}
        </Warning>
      ) : (
        <p class={outcome === "unchanged" ? "outcome all-clear" : "outcome"}>{summary}</p>
      )}
      {caveats.map((caveat) => (
        <p key={caveat} class="note caveat">
          {caveat}
        </p>
      ))}
    </>
  );
}

export function InTime({ change, format }: { change: Change; format: (value: number) => string }) {
  const { steady, during, explained } = change;
  if (steady) return <p class="note">{explained > 0 ? "Grows" : "Falls"} steadily through both sides</p>;
  if (!during) return null;
  return (
    <p class="note">
      <strong>{format(during.cost)}</strong> during {describeSpan(during)}
      {during.side === "base" && ", in the base"}
    </p>
  );
}
