import { withLabel } from "../state/matchers";
import { NO_BASE, type View } from "../state/view";

/** Compares one value of a label with all its others. */
export function againstRest(view: View, key: string, value: string): View {
  const base_match = withLabel(view.match, key, value, "!=");
  return { ...view, ...NO_BASE, match: withLabel(view.match, key, value), base_match, zoom: "" };
}

export const describeAgainstRest = (name: string) => `Compare ${name} with the rest`;
