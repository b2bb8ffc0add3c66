/** Where "Stop comparing" goes. */
import { matchersOf, withoutLabels } from "../state/matchers";
import { NO_BASE, type View } from "../state/view";

/** The labels that both sides filter by, each in its own way. */
function keysThatDiffer({ match, base_match }: View): string[] {
  const [own, base] = [matchersOf(match), matchersOf(base_match)];
  return own
    .filter(
      ({ key, text }) =>
        base.some((other) => other.key === key) && !base.some((other) => other.text === text),
    )
    .map(({ key }) => key);
}

/** Back to the range and the filter that it was started from. A link that opens on a comparison has no `origin`. */
export function stopComparing(view: View, origin: View | undefined): Partial<View> {
  const keys = keysThatDiffer(view);
  const restored = matchersOf(origin?.match ?? "").filter(({ key }) => keys.includes(key));
  const match = [withoutLabels(view.match, keys), ...restored.map(({ text }) => text)]
    .filter(Boolean)
    .join(",");
  const { from, until } = origin?.service === view.service ? origin : view;
  return { ...NO_BASE, match: keys.length > 0 ? match : view.match, from, until, zoom: "" };
}
