/** Where the flags of deploys go, so that none covers another. */
import type { Deploy } from "../api/deploys";
import { shortVersion } from "../compare/deploys";
import type { Span } from "../state/range";

/** As in the style sheet, whose font for flags is monospaced. */
const CHARACTER_PX = 6.7;
const PADDING_PX = 10;
const MAX_WIDTH_PX = 120;
/** Enough to be pointed at, which shows its text. */
const MIN_WIDTH_PX = 10;
const GAP_PX = 2;
const MAX_EARLIER = 2;

export interface Flag {
  deploy: Deploy;
  text: string;
  left: number;
  width: number;
  /** Null for a deploy from before the range. */
  pole: number | null;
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

function flagOf(deploy: Deploy, left: number, pole: number | null): Flag {
  const name =
    deploy.kind === "rollback"
      ? `back to ${shortVersion(deploy.base.value)}`
      : shortVersion(deploy.current.value);
  const text = pole === null ? `‹ ${name}` : name;
  const width = Math.min(Math.ceil(Math.max(text.length, 3) * CHARACTER_PX) + PADDING_PX, MAX_WIDTH_PX);
  return { deploy, text, left, width, pole };
}

/** `plot` is where `drawn` lies in a frame of that width. Later flags have the first claim to room. */
export function placeFlags(
  deploys: readonly Deploy[],
  drawn: Span,
  plot: { left: number; width: number },
  frameWidth: number,
): Flag[] {
  const flags: Flag[] = [];
  let next = plot.left;
  for (const deploy of earlierDeploys(deploys, drawn.from_ms)) {
    flags.push(flagOf(deploy, next, null));
    next += flags.at(-1)!.width + GAP_PX;
  }
  for (const deploy of deploys) {
    const share = (deploy.time_ms - drawn.from_ms) / (drawn.until_ms - drawn.from_ms);
    const x = Math.round(plot.left + share * plot.width);
    if (share >= 0 && share < 1) flags.push(flagOf(deploy, x, x));
  }

  let limit = frameWidth;
  for (const flag of [...flags].reverse()) {
    flag.left = Math.min(flag.left, limit - (flag === flags.at(-1) ? flag.width : MIN_WIDTH_PX));
    flag.width = Math.min(flag.width, limit - flag.left);
    limit = flag.left - GAP_PX;
  }
  return flags.filter(({ left }) => left >= 0);
}
