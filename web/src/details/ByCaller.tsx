import type { ValueSite } from "#replies";
import { useState } from "preact/hooks";
import { formatShare, plural } from "../format";
import { AtLeast } from "../ui/Calls";
import { FunctionLink } from "../ui/Link";
import { ShortList } from "../ui/ShortList";
import { Frequent, Sizes } from "./Distribution";

/** The values that each caller leads to. They are laid out only once it is open, since a service has many sites. */
export function ByCaller({ site }: { site: ValueSite }) {
  const [open, setOpen] = useState(false);
  const others = site.callers.reduce((rest, { count }) => rest - count, site.count);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="note">By caller</summary>
      {open && (
        <ShortList label="By caller" items={site.callers}>
          {(caller) => (
            <li key={caller.name} class="caller">
              <header>
                <FunctionLink to={caller} />
                <small>
                  {caller.partial && <AtLeast />}
                  {plural(caller.count, "value")}, {formatShare(caller.count, site.count)} of all
                </small>
              </header>
              <Frequent of={caller} />
              {caller.floor > 0 && <Sizes of={caller} site={site} />}
            </li>
          )}
        </ShortList>
      )}
      {others > 0 && (
        <p class="note">And {plural(others, "value")} from other callers, or from none that is counted.</p>
      )}
    </details>
  );
}
