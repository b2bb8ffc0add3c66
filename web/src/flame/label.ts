/** Where a scope ends: `app::Cart` in C++ and Rust, `app/Cart` in Java and Go, but not `operator/`. */
const SEPARATOR = /::|\/(?=[\w$])/;

/** Shortens a name to `room` characters. In `app::Cart::total` the end says most, so the scopes go first. */
export function fitLabel(name: string, room: number): string {
  if (name.length <= room) return name;
  if (room < 3) return "";
  const tail = name.slice(1 - room);
  const cut = tail.search(SEPARATOR);
  if (cut >= 0) return `…${tail.slice(cut)}`;
  const last = name.split(SEPARATOR).at(-1)!;
  return last.length <= room ? last : `${last.slice(0, room - 1)}…`;
}
