/** Chooses the base, and what costs are divided by. The pickers above it choose the current side. */
import { useContext } from "preact/hooks";
import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { MatchField } from "../header/MatchField";
import { BaseRangePicker } from "../header/RangePicker";
import { Counting } from "../state/counting";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { nextOf, NO_BASE, swapSides } from "../state/view";
import { displayName } from "../ui/FunctionLink";
import { IconButton } from "../ui/Icon";
import { Menu } from "../ui/Menu";
import { Swatch } from "../ui/Swatch";

const MAX_DIVISORS = 15;

export function CompareBar() {
  const view = useView();
  const stop = () => navigate({ ...NO_BASE, zoom: "" });
  const swap = () => navigate(swapSides(view));
  useShortcuts({ compare: stop, swap });
  return (
    <section class="compare-bar" aria-label="Base">
      <h2>
        <Swatch colour="base" /> Compared with
      </h2>
      <MatchField field="base_match" />
      <BaseRangePicker />
      {useContext(Counting) && <DivisorPicker />}
      <span class="button-group">
        <IconButton icon="compare" label={hint("swap")} onClick={swap} />
        <IconButton icon="close" label="Stop comparing (c)" onClick={stop} />
      </span>
    </section>
  );
}

/** A request's handler is among the costliest of the functions that are called again and again. */
function DivisorPicker() {
  const view = useView();
  const { data } = useQuery(api.top({ ...view, metric: "", sort: "total", search: "", rows: 100 }));
  const rows = (data?.functions ?? [])
    .filter(({ calls, partial }) => (calls ?? 0) > 10 && !partial)
    .slice(0, MAX_DIVISORS);
  const options = ["", ...rows.map(({ name }) => name)];
  const shortName = (name: string) =>
    displayName(rows.find((row) => row.name === name) ?? { name, short_name: name });
  useShortcuts({ per: () => navigate({ per: nextOf(options, view.per) ?? "" }) });
  return (
    <Menu
      label="Divide by"
      title={hint("per")}
      options={options}
      value={view.per}
      describe={(name) => (name ? `Per call of ${shortName(name)}` : "Per second of each process")}
      onChange={(per) => navigate({ per })}
    />
  );
}
