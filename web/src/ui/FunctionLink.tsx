import { useView } from "../state/useView";
import { ViewLink } from "./ViewLink";

/** A function's short name, as a link that selects it. */
export function FunctionLink({ to }: { to: { name: string; short_name: string } }) {
  return (
    <ViewLink class="name" to={{ ...useView(), function: to.name }} title={to.name}>
      {to.short_name}
    </ViewLink>
  );
}
