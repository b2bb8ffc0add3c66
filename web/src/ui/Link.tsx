import type { ComponentChildren } from "preact";
import { navigate, useView } from "../state/useView";
import { viewUrl, type View } from "../state/view";

interface Props {
  to: View;
  class?: string;
  title?: string;
  children: ComponentChildren;
}

/** A real link: a click goes there without loading the page again, and a middle click opens a new tab. */
export function ViewLink({ to, ...rest }: Props) {
  function onClick(event: MouseEvent) {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(to);
  }
  return <a {...rest} href={viewUrl(to)} onClick={onClick} />;
}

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
