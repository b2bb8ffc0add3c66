/** Where `version` or `build` changed. */
import type { TimelineReply } from "../api/replies";
import { withLabel } from "../state/matchers";
import { NO_BASE, type View } from "../state/view";

export const DEPLOY_KEYS = "version,build";

/** A build that is missing for fewer steps than this has only skipped a beat. */
const STEPS_AWAY = 3;
const MAX_DEPLOYS = 12;

export interface Deploy {
  unixMs: number;
  key: "version" | "build";
  before: string;
  after: string;
}

type Series = TimelineReply["series"][number];

function between(before: Series, after: Series, unixMs: number): Deploy | undefined {
  for (const key of ["version", "build"] as const) {
    const [old, next] = [before.labels[key], after.labels[key]];
    if (old && next && old !== next) return { unixMs, key, before: old, after: next };
  }
  return undefined;
}

/** The latest few, in order of time, from a timeline by DEPLOY_KEYS. Each replaces what was busiest before it. */
export function findDeploys({ series }: TimelineReply): Deploy[] {
  const steps = new Map<number, [Series, number][]>();
  for (const each of series)
    for (const [ms, value] of each.points) steps.set(ms, [...(steps.get(ms) ?? []), [each, value]]);

  const deploys: Deploy[] = [];
  const lastSeen = new Map<Series, number>();
  let busiest: Series | undefined;
  for (const [step, [ms, present]] of [...steps].sort(([a], [b]) => a - b).entries()) {
    present.sort(([, a], [, b]) => b - a);
    const [arrival] = present.find(([each]) => step - (lastSeen.get(each) ?? -Infinity) > STEPS_AWAY) ?? [];
    const deploy = busiest && arrival && between(busiest, arrival, ms);
    if (deploy) deploys.push(deploy);
    for (const [each] of present) lastSeen.set(each, step);
    busiest = present[0]?.[0];
  }
  return deploys.slice(-MAX_DEPLOYS);
}

export function compareDeploy(view: Pick<View, "match">, { key, before, after }: Deploy): Partial<View> {
  return {
    ...NO_BASE,
    match: withLabel(view.match, key, after),
    base_match: withLabel(view.match, key, before),
    function: "",
    zoom: "",
  };
}

export const describeDeploy = ({ before, after }: Deploy) => `Compare ${after} with ${before}`;
