/** When a query is asked again, and how far it has fallen behind. Times are in milliseconds. */

/** A query rests this many times as long as it takes, which bounds the load of a page left open. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 30_000;
const OCCASIONAL_REST_MS = 20_000;

/** "beat" comes while the view is live, and "retry" in its place while it is not. */
export type Cue = "user" | "beat" | "retry" | "upload";

/** A refusal would be the same if asked again. A server's fault may pass, and so may its being away. */
export type Ending = "answer" | "refusal" | "fault" | "away";

export class Schedule {
  /** Since when the server may have had news that the last answer lacks; null if it has had none. */
  private behindSince: number | null = null;
  private newsSinceAsking: number | null = null;
  private askedAt = 0;
  private ending: Ending | null = null;
  private lastDuration = 0;
  private restUntil = 0;

  /**
   * A polled query's answer changes with the clock. Any other's changes only when an upload arrives.
   * An occasional one rests longer after each answer, and is never called behind.
   */
  constructor(
    private readonly polled: boolean,
    private readonly isOccasional = false,
  ) {}

  begin(now: number): void {
    this.askedAt = now;
    this.behindSince ??= now;
    this.newsSinceAsking = this.polled ? now : null;
    this.ending = null;
  }

  end(now: number, ending: Ending): void {
    this.ending = ending;
    if (ending === "answer" || ending === "refusal") this.behindSince = this.newsSinceAsking;
    this.restUntil = now;
    if (ending === "away") return;
    // A costly query is slow every time. One slow answer may only have waited for a stall to pass.
    const duration = now - this.askedAt;
    this.restUntil += Math.min(REST_FACTOR * Math.min(duration, this.lastDuration), LONGEST_REST_MS);
    if (this.isOccasional && ending === "answer") this.restUntil += OCCASIONAL_REST_MS;
    this.lastDuration = duration;
  }

  /** Takes note of the cue, and says whether to ask now. */
  isDue(now: number, cue: Cue): boolean {
    if (cue === "user") return true;
    if (cue === "upload") {
      // Polling is how uploads are noticed: to poll again on each one could go round without a pause.
      if (this.polled) return false;
      this.newsSinceAsking ??= now;
      this.behindSince ??= now;
    }
    if (this.ending === null || now < this.restUntil) return false;
    if (this.ending === "fault" || this.ending === "away") return true;
    return cue !== "retry" && (this.behindSince !== null || this.ending === "refusal");
  }

  delay(now: number): number {
    return this.isOccasional ? 0 : now - (this.behindSince ?? now);
  }
}
