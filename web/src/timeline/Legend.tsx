import { withLabel } from "../state/matchers";
import { navigate, useView } from "../state/useView";
import { Swatch } from "../ui/Swatch";
import type { Layer } from "./layers";

export function Legend({ layers }: { layers: readonly Layer[] }) {
  const { by, match } = useView();
  return (
    <div class="legend" role="group" aria-label="Groups">
      {layers.map(({ name, colour, value }) => (
        <button
          key={name}
          class="quiet"
          disabled={value === undefined}
          title="Show only this"
          onClick={() => navigate({ match: withLabel(match, by, value ?? "") })}
        >
          <Swatch colour={colour} />
          <span class="name">{name}</span>
        </button>
      ))}
    </div>
  );
}
