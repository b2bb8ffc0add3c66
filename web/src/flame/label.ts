/** Shortens a name to `room` characters. In `app::Cart::total` the end says most, so the scopes go first. */
export function fitLabel(name: string, room: number): string {
  if (name.length <= room) return name;
  if (room < 3) return "";
  const scopeEnd = name.lastIndexOf("::");
  if (scopeEnd < 0) return `${name.slice(0, room - 1)}…`;
  const last = name.slice(scopeEnd + 2);
  return last.length < room ? `…${name.slice(1 - room)}` : fitLabel(last, room);
}
