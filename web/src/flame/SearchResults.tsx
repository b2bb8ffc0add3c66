import type { TopReply } from "#replies";
import type { FlameReply } from "../api/flamegraph";
import type { Query } from "../api/useQuery";
import { formatExact, formatShare, formatValue } from "../format";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { IconButton } from "../ui/Icon";

/** The matched share, and the way from one matching frame to the next. */
export function SearchResults({ top, flame }: { top: Query<TopReply>; flame: Query<FlameReply> }) {
  const { count, current, step } = useMatches(flame.stale ? undefined : flame.data?.matches);
  useShortcuts({ nextMatch: () => step(1), previousMatch: () => step(-1) });
  const reply = top.stale ? undefined : top.data;
  return (
    <>
      {reply && (
        <output
          class="matched"
          title="Every path that holds a match, counted once, over all the selected data"
        >
          {reply.functions.length === 0
            ? count > 0 && flame.data?.sides
              ? "Only the base has a match"
              : "No match"
            : `${formatShare(reply.matched_total, reply.total)} matched · ${formatValue(reply.matched_total, reply.unit)}`}
        </output>
      )}
      {count > 0 && (
        <span class="button-group stepper" role="group" aria-label="Matching frames">
          <IconButton icon="left" label={hint("previousMatch")} onClick={() => step(-1)} />
          <small>
            {current < 0 ? formatExact(count) : `${formatExact(current + 1)} of ${formatExact(count)}`}
          </small>
          <IconButton icon="right" label={hint("nextMatch")} onClick={() => step(1)} />
        </span>
      )}
    </>
  );
}

interface Matches {
  count: number;
  /** The place of the zoomed frame among them, from 0; -1 if it is not one. */
  current: number;
  step: (by: 1 | -1) => void;
}

/** The frames that match the search, drawn or not. A step zooms to one. */
function useMatches(matches: FlameReply["matches"]): Matches {
  const { zoom } = useView();
  const { count, id: ids } = matches ?? { count: 0, id: [] as string[] };
  const current = ids.indexOf(zoom);
  function step(by: 1 | -1) {
    const next = ids.at((Math.max(current, by < 0 ? 0 : -1) + by) % ids.length);
    if (next) navigate({ zoom: next }, current < 0 ? "push" : "replace");
  }
  return { count, current, step };
}
