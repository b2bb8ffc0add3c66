/** What fills the flame graph's width, and how the URL encodes it: "ID", or "ID.100" for a range of callees. */

/** So many are each wide enough to point at, unless they differ greatly. */
export const RANGE_CALLEES = 50;

export interface Zoom {
  /** The id of a frame's path. The root's is empty. */
  path: string;
  /** Null for the frame itself. Otherwise its callees after so many of the largest. */
  skip: number | null;
}

export function parseZoom(text: string): Zoom {
  const [, path, skip] = /^(\w*)\.(\d{1,9})$/.exec(text) ?? [];
  return path === undefined ? { path: text, skip: null } : { path, skip: Number(skip) };
}

export function formatZoom({ path, skip }: Zoom): string {
  return skip === null ? path : `${path}.${skip}`;
}
