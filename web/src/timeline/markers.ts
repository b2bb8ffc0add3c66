/** Where the markers of deploys go, so that none covers another. */
import type { Deploy } from "#replies";
import { shortVersion } from "../compare/deploys";
import type { Span } from "../state/range";

/** As in the style sheet, whose font for markers is monospaced. */
const CHARACTER_PX = 6.7;
const PADDING_PX = 10;
const MAX_WIDTH_PX = 120;
/** Enough to be pointed at, which shows its text. */
const MIN_WIDTH_PX = 10;
const GAP_PX = 2;
const MAX_EARLIER = 2;

export interface Marker {
  deploy: Deploy;
  text: string;
  left: number;
  width: number;
  /** Where its vertical line is. Null for a deploy from before the range. */
  lineX: number | null;
}

/** The latest, and another whose version is still running, as a first canary may be. */
function earlierDeploys(deploys: readonly Deploy[], fromMs: number): Deploy[] {
  const earlier = deploys.filter(({ time_ms }) => time_ms < fromMs);
  const matters = ({ current }: Deploy, index: number) =>
    index === earlier.length - 1 ||
    (current.until_ms > fromMs &&
      !earlier
        .slice(index + 1)
        .some((later) => [later.current.value, later.base.value].includes(current.value)));
  return earlier.filter(matters).slice(-MAX_EARLIER);
}

function markerOf(deploy: Deploy, left: number, lineX: number | null): Marker {
  const name =
    deploy.kind === "rollback"
      ? `back to ${shortVersion(deploy.base.value)}`
      : shortVersion(deploy.current.value);
  const text = lineX === null ? `‹ ${name}` : name;
  const width = Math.min(Math.ceil(Math.max(text.length, 3) * CHARACTER_PX) + PADDING_PX, MAX_WIDTH_PX);
  return { deploy, text, left, width, lineX };
}

/** `plot` is where `drawn` lies in a frame of that width. Later markers are given room first. */
export function placeMarkers(
  deploys: readonly Deploy[],
  drawn: Span,
  plot: { left: number; width: number },
  frameWidth: number,
): Marker[] {
  const markers: Marker[] = [];
  let next = plot.left;
  for (const deploy of earlierDeploys(deploys, drawn.from_ms)) {
    markers.push(markerOf(deploy, next, null));
    next += markers.at(-1)!.width + GAP_PX;
  }
  for (const deploy of deploys) {
    const share = (deploy.time_ms - drawn.from_ms) / (drawn.until_ms - drawn.from_ms);
    const x = Math.round(plot.left + share * plot.width);
    if (share >= 0 && share < 1) markers.push(markerOf(deploy, x, x));
  }

  let limit = frameWidth;
  for (const marker of [...markers].reverse()) {
    marker.left = Math.min(marker.left, limit - (marker === markers.at(-1) ? marker.width : MIN_WIDTH_PX));
    marker.width = Math.min(marker.width, limit - marker.left);
    limit = marker.left - GAP_PX;
  }
  return markers.filter(({ left }) => left >= 0);
}
