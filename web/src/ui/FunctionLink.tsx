import { navigate, useView } from "../state/useView";
import { viewUrl } from "../state/view";

/** A function's short name, as a real link: a click selects it here, a middle click in a new tab. */
export function FunctionLink({ to }: { to: { name: string; short_name: string } }) {
  const view = useView();
  function onClick(event: MouseEvent) {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate({ function: to.name });
  }
  return (
    <a class="name" href={viewUrl({ ...view, function: to.name })} title={to.name} onClick={onClick}>
      {to.short_name}
    </a>
  );
}
