import { SHORTCUTS } from "../state/shortcuts";
import { Dialog } from "../ui/Dialog";

/** What the flame graph itself handles, when it has the focus or the pointer. */
const IN_FLAME_GRAPH = [
  { key: "← ↑ ↓ →", label: "Move between frames" },
  { key: "Enter Click", label: "Zoom in and select" },
  { key: "Space Shift+click", label: "Select without zooming" },
].map((entry) => ({ ...entry, group: "Flame graph" }));

const ENTRIES = [...Object.values(SHORTCUTS), ...IN_FLAME_GRAPH];
const GROUPS = [...new Set(ENTRIES.map((entry) => entry.group))];

export function Help({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keys" class="help" onClose={onClose}>
      <div class="help-groups">
        {GROUPS.map((group) => (
          <section key={group}>
            <h3>{group}</h3>
            <dl>
              {ENTRIES.filter((entry) => entry.group === group).map(({ key, label }) => (
                <div key={key}>
                  <dt>{label}</dt>
                  <dd>
                    {key.split(" ").map((name) => (
                      <kbd key={name}>{name}</kbd>
                    ))}
                  </dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
    </Dialog>
  );
}
