import { KeelsonError, type Verdict } from "../../index.ts";
import { isModel } from "../judgement.ts";
import { type Critic, type Critique, spellBlockers } from "./critique.ts";

/** A record of work whose outcome was good. Any other fails the run, and is its `error.last`. */
export function succeeded<Work extends { outcome?: Critique }>(name: string, work: Work): Work {
  if (!work.outcome || work.outcome.passed) return work;
  throw new KeelsonError("invalid", `The work of "${name}" failed: ${spellBlockers(work.outcome)}`, {
    details: { last: work },
  });
}

/** The outcome is the acceptance check for any effects, unless it is only a model's word. */
export function evidenceFrom(
  judge: Critic | undefined,
): "caller" | ((work: { outcome?: Critique }) => Verdict) {
  return isModel(judge) ? "caller" : ({ outcome }) => outcome?.passed === true;
}

/** A task as words to match. */
export function wordsOf(task: unknown): string {
  return typeof task === "string" ? task : JSON.stringify(task ?? null);
}
