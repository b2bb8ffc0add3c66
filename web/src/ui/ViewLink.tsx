import type { ComponentChildren } from "preact";
import { navigate } from "../state/useView";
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
