/** Shortens a name to `room` characters. In `app::Cart::total` the end says most, so the scopes go first. */
export function fitLabel(name: string, room: number): string {
  if (name.length <= room) return name;
  if (room < 3) return "";
  const cut = name.indexOf("::", name.length - room + 1);
  if (cut >= 0) return `…${name.slice(cut)}`;
  const last = name.split("::").at(-1)!;
  return last.length <= room ? last : `${last.slice(0, room - 1)}…`;
}
