/** Probes in words, and the probe that the page proposes for a function. */
import type { ListedProbe, ProbedProcess, ProbeState } from "#replies";
import { formatCount, formatLength } from "../format";
import { withoutLabels } from "../state/matchers";

const MAX_FUNCTION_BYTES = 1024;

export const STATES: Record<ProbeState, { label: string; isTrouble: boolean }> = {
  waiting: { label: "Starting", isTrouble: false },
  exact: { label: "Counting every call", isTrouble: false },
  bursts: { label: "Counting in bursts", isTrouble: false },
  not_found: { label: "No such function", isTrouble: true },
  unpatchable: { label: "Cannot be patched", isTrouble: true },
  unreadable: { label: "A value cannot be read", isTrouble: true },
  not_allowed: { label: "Not allowed", isTrouble: true },
};

/** The fields of POST /probes, as typed. */
export interface Draft {
  function: string;
  values: string;
  match: string;
  for: string;
}

export interface Named {
  name: string;
  short_name: string;
}

/** The full name tells overloads apart. A probe is for whole processes, whichever thread is being looked at. */
export function draftFor({ name, short_name }: Named, match: string): Draft {
  const fits = new TextEncoder().encode(name).length <= MAX_FUNCTION_BYTES;
  return {
    function: fits ? name : short_name,
    values: "",
    match: withoutLabels(match, ["thread"]),
    for: "15m",
  };
}

/** People put any of these between values, and no value has one. */
export const splitValues = (text: string) => text.split(/[\s,;]+/).filter(Boolean);

export const isAbout = (probe: ListedProbe, { name, short_name }: Named) =>
  probe.function === name || probe.function === short_name;

/** Some process has found it, and it has no module in front and no wildcard before its parameters. */
export const namesOneFunction = (probe: ListedProbe) =>
  probe.states.some(({ state }) => ["exact", "bursts", "unreadable"].includes(state)) &&
  !/^[^(]*\*|^[^:]+:(?!:)/.test(probe.function);

export function describeTimeLeft({ until }: ListedProbe, nowMs: number): string {
  return `${formatLength(Math.max(0, until * 1000 - nowMs))} left`;
}

export function describeProcesses({ running, ended }: { running: number; ended: number }): string {
  const count = (n: number) => `${formatCount(n)} ${n === 1 ? "process" : "processes"}`;
  if (!ended) return count(running);
  return running ? `${formatCount(running)} running, ${formatCount(ended)} ended` : `${count(ended)}, ended`;
}

export function describeProcess({ host, pid, program, ended }: ProbedProcess): string {
  const who = pid === null ? `brief runs of ${program}` : `${program} ${pid}${ended ? " (ended)" : ""}`;
  return host ? `${who} on ${host}` : who;
}

/** A fleet mostly says one thing, so each thing is shown once, with those that say it. */
export function groupByDetail(processes: readonly ProbedProcess[]): [string, ProbedProcess[]][] {
  const groups = new Map<string, ProbedProcess[]>();
  for (const process of processes)
    groups.set(process.detail, [...(groups.get(process.detail) ?? []), process]);
  return [...groups];
}
