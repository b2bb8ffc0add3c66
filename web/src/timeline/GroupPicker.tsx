import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { hint, useShortcuts } from "../state/shortcuts";
import { navigate, useView } from "../state/useView";
import { nextOf } from "../state/view";
import { Menu } from "../ui/Menu";

export function GroupPicker() {
  const view = useView();
  const options = ["", ...(useQuery(api.labels(view, null)).data ?? [])];
  useShortcuts({ group: () => navigate({ by: nextOf(options, view.by) ?? "" }) });
  if (options.length === 1 && !view.by) return null;
  return (
    <Menu
      label="Group by"
      title={hint("group")}
      options={options}
      value={view.by}
      describe={(key) => (key ? `By ${key}` : "No groups")}
      onChange={(by) => navigate({ by })}
    />
  );
}
