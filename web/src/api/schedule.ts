/** When a query is asked again, and how far it has fallen behind. Times are in milliseconds. */

/** A query waits this many times as long as it took, which bounds the load of a page left open. */
const BACKOFF_FACTOR = 4;
const MAX_BACKOFF_MS = 30_000;
const LOW_PRIORITY_BACKOFF_MS = 20_000;

/** "poll" comes while the view is live, and "retry" in its place while it is not. */
export type Trigger = "user" | "poll" | "retry" | "upload";

/** A client error would be the same if the query were sent again. The other two failures may be temporary. */
export type Outcome = "success" | "client_error" | "server_error" | "unavailable";

export class Schedule {
  /** Since when the server may have had data that the last reply lacks; null if it has had none. */
  private behindSince: number | null = null;
  private changedSinceAsking: number | null = null;
  private askedAt = 0;
  private outcome: Outcome | null = null;
  private lastDuration = 0;
  private backoffUntil = 0;

  /**
   * A polled query's answer changes with the clock. Any other's changes only when an upload arrives.
   * One of low priority waits longer after each reply, and never counts as delayed.
   */
  constructor(
    private readonly polled: boolean,
    private readonly isLowPriority = false,
  ) {}

  begin(now: number): void {
    this.askedAt = now;
    this.behindSince ??= now;
    this.changedSinceAsking = this.polled ? now : null;
    this.outcome = null;
  }

  end(now: number, outcome: Outcome): void {
    this.outcome = outcome;
    if (outcome === "success" || outcome === "client_error") this.behindSince = this.changedSinceAsking;
    this.backoffUntil = now;
    if (outcome === "unavailable") return;
    // A costly query is slow every time. One slow answer may only have waited for a stall to pass.
    const duration = now - this.askedAt;
    this.backoffUntil += Math.min(BACKOFF_FACTOR * Math.min(duration, this.lastDuration), MAX_BACKOFF_MS);
    if (this.isLowPriority && outcome === "success") this.backoffUntil += LOW_PRIORITY_BACKOFF_MS;
    this.lastDuration = duration;
  }

  /** Takes note of the trigger, and says whether to ask now. */
  isDue(now: number, trigger: Trigger): boolean {
    if (trigger === "user") return true;
    if (trigger === "upload") {
      // Polling is how uploads are noticed: to poll again on each one could go round without a pause.
      if (this.polled) return false;
      this.changedSinceAsking ??= now;
      this.behindSince ??= now;
    }
    if (this.outcome === null || now < this.backoffUntil) return false;
    if (this.outcome === "server_error" || this.outcome === "unavailable") return true;
    return trigger !== "retry" && (this.behindSince !== null || this.outcome === "client_error");
  }

  delay(now: number): number {
    return this.isLowPriority ? 0 : now - (this.behindSince ?? now);
  }
}
