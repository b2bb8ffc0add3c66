import { useView } from "../state/useView";
import { ViewLink } from "./ViewLink";

interface Named {
  name: string;
  short_name: string;
  display_name?: string;
}

/** A function's short name, with what tells it from its overloads. */
export const displayName = (fn: Named) => fn.display_name ?? fn.short_name;

/** That name, as a link that selects it. */
export function FunctionLink({ to }: { to: Named }) {
  return (
    <ViewLink class="name" to={{ ...useView(), function: to.name }} title={to.name}>
      {displayName(to)}
    </ViewLink>
  );
}
