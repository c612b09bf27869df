import type { PatternId, Topology } from "./catalogue.ts";
import { type BoundJob, NEEDS, type Need } from "./job.ts";
import { bandOf, DELEGATE_FROM, FAN_OUT_FROM, type Law } from "./laws.ts";

/** Why a pattern is in the advice. One that a law `requires` is never named as the one to drop. */
export interface Grounds {
  law: Law;
  because: string;
  hold: "usual" | "needed" | "required";
}

export interface TopologyChoice {
  main: Topology;
  /** Those that work within it. */
  also: Topology[];
  law: Law;
  because: string;
}

/** Volume outranks time, as it does in the paper's legal case. */
export function topologyFor({ timeMs, volume }: BoundJob): TopologyChoice {
  const band = bandOf(timeMs);
  const choice = (main: Topology, law: Law, because: string): TopologyChoice => {
    const fans = volume !== "stream" && volume >= FAN_OUT_FROM;
    const also = [...band.topologies, ...(fans ? ["parallel" as const] : [])].filter((each) => each !== main);
    return { main, also, law, because };
  };
  if (volume === "stream")
    return choice("route", 4, "A stream is routed item by item, to workers that scale.");
  if (volume >= DELEGATE_FROM)
    return choice(
      "hierarchy",
      4,
      `${volume.toLocaleString("en")} items are too many for one level to account for.`,
    );
  return choice(band.topologies[0], 1, `The job has ${band.name}.`);
}

const GOVERNANCE = {
  advisory: ["approval-gate", "It advises, so a person decides."],
  "low-risk": ["blast-radius-control", "It acts unasked, so what its actions add up to is capped."],
  irreversible: [
    "guardrail-sandwich",
    "Its actions cannot be taken back, so they are checked on both sides.",
  ],
} as const;

const FOR_DAYS = {
  "plan-and-execute": "Days of work need a plan that can be checked and revised.",
  "progress-tracking": "Days of work outlast any one context.",
  "semantic-compaction": "Days of work outgrow the context window.",
  "failure-journal": "Over days, the same failures come round again.",
  "hierarchical-delegation": "Days of work are split into briefs.",
  "observability-harness": "Nobody watches a job for days.",
} as const satisfies { [Id in PatternId]?: string };

/** The patterns for a job, each with its firmest grounds. */
export function select(job: BoundJob): Map<PatternId, Grounds> {
  const { timeMs, volume, authority, missCost, falseAlarmCost } = job;
  const band = bandOf(timeMs).name;
  const chosen = new Map<PatternId, Grounds>();
  const choosing =
    (hold: Grounds["hold"]) =>
    (id: PatternId, law: Law, because: string): void => {
      if (!chosen.has(id)) chosen.set(id, { law, because, hold });
    };
  const [demand, need, add] = [choosing("required"), choosing("needed"), choosing("usual")];

  for (const each of authority) demand(GOVERNANCE[each][0], 2, GOVERNANCE[each][1]);
  if (missCost !== falseAlarmCost) {
    const times = Number(
      (Math.max(missCost, falseAlarmCost) / Math.min(missCost, falseAlarmCost)).toPrecision(3),
    );
    const [dear, cheap] = missCost > falseAlarmCost ? ["miss", "false alarm"] : ["false alarm", "miss"];
    demand(
      "generator-critic",
      3,
      `A ${dear} costs ${times} times a ${cheap}, so the critic leans toward the ${cheap}.`,
    );
  }
  if (volume !== "stream" && volume >= FAN_OUT_FROM) {
    const items = `${volume.toLocaleString("en")} items`;
    demand("fan-out-gather", 4, `${items} are read apart, and their findings gathered.`);
    if (volume >= DELEGATE_FROM)
      demand("hierarchical-delegation", 4, `${items} are split into briefs, so that none is lost.`);
  }

  for (const name of job.needs as Need[]) {
    const [what, ...patterns] = NEEDS[name];
    for (const id of patterns) need(id, 5, `It must ${what}.`);
  }

  add("context-triage", 1, "At any speed, a model does best on what matters and no more.");
  add("generator-critic", 1, "There is time to check a draft before it is used.");
  if (band === "seconds") {
    add("prompt-chaining", 1, "Seconds leave room only for fixed steps.");
    add(
      "chain-of-thought",
      1,
      "Seconds allow one short round of reasoning, and no second try at a higher tier.",
    );
  } else
    add("complexity-based-routing", 1, "There is time to escalate, so easy items can be answered cheaply.");
  if (band === "hours" && volume !== "stream" && volume >= FAN_OUT_FROM)
    add("progress-tracking", 1, "Hours of work on many items should resume where they stopped.");
  if (band === "days") for (const [id, because] of Object.entries(FOR_DAYS)) add(id as PatternId, 1, because);
  if (authority.some((each) => each !== "advisory")) {
    add("tool-dispatch", 2, "It acts, so its tools need schemas and quotas.");
    add("observability-harness", 2, "It acts, so someone must be able to see what it did.");
  }
  return chosen;
}
