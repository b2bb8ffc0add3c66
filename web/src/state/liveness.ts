/** Whether a service is still sending profiles. */
import type { Service } from "#replies";
import { formatAge, formatDuration } from "../format";

/** "files" is a service whose latest data is a file that came at no regular pace. */
export type Liveness = "live" | "silent" | "files";

export function livenessOf(service: Service, nowMs: number): Liveness {
  if (service.until_ms > service.live_until_ms) return "files";
  return nowMs < service.live_until_ms ? "live" : "silent";
}

export function describeLiveness(service: Service, nowMs: number): string {
  const age = formatAge(nowMs - service.until_ms);
  const interval = formatDuration(service.interval_ms * 1e6);
  return {
    live: `It uploads every ${interval}; its data ends ${age}.`,
    silent: `It uploaded every ${interval}, but has stopped; its data ends ${age}.`,
    files: `Its latest data is a file, which ends ${age}.`,
  }[livenessOf(service, nowMs)];
}
