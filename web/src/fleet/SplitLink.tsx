import { api } from "../api/requests";
import { useQuery } from "../api/useQuery";
import { useView } from "../state/useView";
import { ViewLink } from "../ui/ViewLink";

/** Has the timeline show the selected function for each host, or for each of its groups. */
export function SplitLink() {
  const view = useView();
  const by = view.by || "host";
  const values = useQuery(api.labels(view, by)).data ?? [];
  if (values.length < 2 || (view.by && view.split)) return null;
  return (
    <ViewLink class="split-link" to={{ ...view, by, split: true, expanded: false }}>
      Split by {by}
    </ViewLink>
  );
}
