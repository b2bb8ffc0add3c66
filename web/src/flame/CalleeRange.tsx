import { formatExact } from "../format";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { IconButton } from "../ui/Icon";
import { parseZoom, RANGE_CALLEES, formatZoom } from "./zoom";

/** Which of the zoomed frame's `count` callees fill the width, and the way to the others. */
export function CalleeRange({ count }: { count: number }) {
  const { zoom, invert } = useView();
  const { path, skip } = parseZoom(zoom);
  const first = (skip ?? 0) + 1;
  const noun = path === "" ? "Frames" : invert ? "Callers" : "Callees";

  function startAt(place: number) {
    const within = Math.max(1, Math.min(count, Math.trunc(place) || 1));
    navigate({ zoom: formatZoom({ path, skip: within - 1 }) }, "replace");
  }
  const larger = () => startAt(first - RANGE_CALLEES);
  const smaller = () => first + RANGE_CALLEES <= count && startAt(first + RANGE_CALLEES);
  useShortcuts({ largerCallees: larger });
  return (
    <span class="button-group stepper callee-range" role="group" aria-label={`${noun} by size`}>
      <IconButton icon="left" label={hint("largerCallees")} onClick={larger} />
      <small>
        {noun}{" "}
        <input
          key={first}
          aria-label="The first to show"
          inputMode="numeric"
          size={String(count).length}
          defaultValue={first}
          onChange={(event) => startAt(Number(event.currentTarget.value.replaceAll(",", "")))}
        />
        {first <= count && ` to ${formatExact(Math.min(count, first + RANGE_CALLEES - 1))}`} of{" "}
        {formatExact(count)}
      </small>
      <IconButton icon="right" label={hint("smallerCallees")} onClick={smaller} />
    </span>
  );
}
