import type { Deploy } from "#replies";
import { api } from "../api/requests";
import { useQuery, type Query } from "../api/useQuery";
import type { View } from "../state/view";
import { withoutVersionLabels } from "./deploys";

/** Each one is work for the server, and most ranges have no more. */
const FEW = 3;
const MANY = 12;

/** `until=now` would be asked again at every poll, though only an upload can change the answer. */
export function deploysRequest({ service, match, until }: View, limit = FEW) {
  return api.deploys(
    { service, match: withoutVersionLabels(match), until: until === "now" ? "" : until },
    limit,
  );
}

/** The latest deploys before the end of the view's range: those since `fromMs`, and some earlier. */
export function useDeploys(view: View | null, fromMs = Infinity): Query<Deploy[]> {
  const few = useQuery(view && deploysRequest(view));
  const hasMore = !few.stale && few.data?.length === FEW && few.data[0]!.time_ms >= fromMs;
  const many = useQuery(view && hasMore ? deploysRequest(view, MANY) : null);
  const query = many.data && !many.stale ? many : few;
  return query.stale ? { stale: true } : query;
}
