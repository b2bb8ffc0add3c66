/** What costs are divided by: a counted function's calls, a second or a run. */
import type { ComparisonReply } from "#replies";
import { useContext } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { hint, useShortcuts } from "../state/shortcuts";
import { CountsCalls, navigate, useView } from "../state/useView";
import { nextOf } from "../state/view";
import { displayName } from "../ui/Link";
import { Menu } from "../ui/Menu";
import { describeBasis } from "./describe";

const MAX_DIVISORS = 15;

/** An option is one of these, or empty, or PER and a function's name. */
const BASES = new Map([
  ["second", "Per second of each process"],
  ["run", "Per run"],
]);
const PER = "per ";

function choose(option = ""): void {
  navigate(
    option.startsWith(PER) ? { per: option.slice(PER.length), basis: "" } : { per: "", basis: option },
  );
}

/** A request's handler is among the costliest of the functions that are called again and again. */
function useDivisors() {
  const view = useView();
  const top = api.top({ ...view, metric: "", sort: "total", search: "", rows: 100 });
  const { data } = useQuery(useContext(CountsCalls) ? top : null);
  return (data?.functions ?? [])
    .filter(({ calls, partial }) => (calls ?? 0) > 10 && !partial)
    .slice(0, MAX_DIVISORS);
}

/** `reply` is the comparison as it is shown, which says what the server chose. */
export function BasisPicker({ reply }: { reply: ComparisonReply | undefined }) {
  const view = useView();
  const divisors = useDivisors();
  const value = view.per ? PER + view.per : view.basis;
  const options = ["", ...divisors.map(({ name }) => PER + name), ...BASES.keys()];
  useShortcuts({ per: () => choose(nextOf(options, value)) });

  function describe(option: string): string {
    if (!option) return reply && !value ? `Auto: ${describeBasis(reply)}` : "Automatic";
    if (!option.startsWith(PER)) return BASES.get(option) ?? option;
    const name = option.slice(PER.length);
    return `Per call of ${displayName(divisors.find((row) => row.name === name) ?? { name, short_name: name })}`;
  }
  // A gauge is always per process.
  if (reply?.basis === "process" && !value) return null;
  return (
    <Menu
      label="Divide by"
      title={hint("per")}
      options={options}
      value={value}
      describe={describe}
      onChange={choose}
    />
  );
}
