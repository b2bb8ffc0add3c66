/** Where a scope ends, as in `app::Cart` in C++ and Rust and `app/Cart` in Java and Go but not `operator/`; or a bracket. */
const MARK = /::|\/(?=[\w$])|[<(>)]/g;

/** The separators that are in no brackets. */
function separators(name: string): { start: number; end: number }[] {
  const found = [];
  let depth = 0;
  for (const { 0: mark, index } of name.matchAll(MARK))
    if ("<(".includes(mark)) depth++;
    else if (">)".includes(mark)) depth = Math.max(0, depth - 1);
    else if (depth === 0) found.push({ start: index, end: index + mark.length });
  return found;
}

/** Shortens a name to `room` characters. In `app::Cart::total` the end says most, so the scopes go first. */
export function fitLabel(name: string, room: number): string {
  if (name.length <= room) return name;
  if (room < 3) return "";
  const cuts = separators(name);
  const cut = cuts.find(({ start }) => name.length - start < room);
  if (cut) return `…${name.slice(cut.start)}`;
  const last = name.slice(cuts.at(-1)?.end);
  return last.length <= room ? last : `${last.slice(0, room - 1)}…`;
}
