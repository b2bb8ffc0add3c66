/** An outlier's figures as people read them. */
import type { Outlier, OutliersReply } from "../api/outliers";
import { formatChange, formatValue } from "../format";

const PER: Record<OutliersReply["basis"], string> = {
  process_second: "/s",
  process: "",
  upload: " an upload",
};

export function describeKind({ kind, doubt, value, usual }: Outlier): string {
  if (doubt) return `is ${doubt}`;
  if (kind === "different") return "does other work";
  return usual > 0 && value > 0 ? `${kind} ${formatChange({ base: usual, current: value })}` : kind;
}

/** Of its function, or with none of all that it does. */
export function describeCost(outlier: Outlier, { unit, basis }: OutliersReply): string {
  const rate = (value: number) => formatValue(value, unit) + (value === 0 ? "" : PER[basis]);
  return `${rate(outlier.function_value ?? outlier.value)}, usually ${rate(outlier.function_usual ?? outlier.usual)}`;
}
