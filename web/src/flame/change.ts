/** A difference of less than this share of the whole is mostly noise, and is drawn paler. */
const CLEAR_SHARE = 0.02;

/** From -1, for a frame that has gone, to 1 for a new one. */
export function strengthOfChange(base: number, current: number, whole: number): number {
  const change = current - base;
  if (change === 0) return 0;
  const relative = Math.abs(change) / Math.max(Math.abs(base), Math.abs(current));
  return (
    Math.sign(change) *
    Math.min(1, 1.5 * relative) *
    Math.min(1, Math.sqrt(Math.abs(change / whole) / CLEAR_SHARE))
  );
}
