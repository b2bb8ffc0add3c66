/** The time by the server's clock, which dates the data. The browser's own may be hours out. */

let aheadMs = 0;

export const serverNow = (): number => Date.now() + aheadMs;

/** Each reply says when it was sent. */
export function setClockBy(response: Response): void {
  const sentMs = Number(response.headers.get("Emberline-Sent"));
  if (sentMs > 0) aheadMs = sentMs - Date.now();
}
