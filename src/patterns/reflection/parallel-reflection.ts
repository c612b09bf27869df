import {
  type Attempts,
  type Budget,
  type Duration,
  KeelsonError,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { byLabel, labelled } from "../labels.ts";
import { type Critic, type Critique, critic, type Rubric, type Submission, shareOf } from "./critique.ts";
import { merged, scoreOf, type Verdicts, verdictsIn } from "./panel.ts";

/** How verdicts become one: by how many pass, by a weighted mean of scores, or by your own rule. */
export type ReflectionPolicy<Draft = unknown> =
  | "all"
  | "majority"
  | { quorum: number }
  | { mean: number; weights?: Readonly<Record<string, number>> }
  | ((verdicts: Readonly<Record<string, Critique<Draft>>>) => boolean);

export interface ParallelReflectionOptions<Task, Draft> extends Pick<Attempts, "retry" | "timeout"> {
  critics: Readonly<Record<string, Critic<Task, Draft>>>;
  /** `all` unless set. */
  policy?: ReflectionPolicy<Draft>;
  /** The critics that must pass the draft, whatever the policy says. */
  veto?: readonly string[];
  /** For the critics that are bare models. */
  rubric?: Rubric;
  /** A critic that has not answered by then has not passed the draft. */
  within?: Duration;
  budget?: Budget;
}

type Tally = (verdicts: Verdicts) => { passed: boolean; score: number };

function meanOf(verdicts: Verdicts, weights = new Map<string, number>()): number {
  let [sum, total] = [0, 0];
  for (const [label, { score }] of Object.entries(verdicts)) {
    const weight = weights.get(label) ?? 1;
    sum += weight * score;
    total += weight;
  }
  // Without the rounding, three scores of 0.7 would fall short of a mean of 0.7.
  return Number((sum / total).toFixed(9));
}

function tallyOf(settings: Settings, policy: ReflectionPolicy, labels: string[]): Tally {
  if (typeof policy === "function") {
    return (verdicts) => {
      const passed: unknown = policy(verdicts);
      if (typeof passed === "boolean") return { passed, score: meanOf(verdicts) };
      throw new KeelsonError(
        "invalid_option",
        `A policy must return true or false, and returned ${typeof passed}.`,
      );
    };
  }
  if (policy === "all") return tallyOf(settings, { quorum: labels.length }, labels);
  if (policy === "majority") return tallyOf(settings, { quorum: Math.floor(labels.length / 2) + 1 }, labels);
  if (typeof policy !== "object")
    settings.refuse('policy must be "all", "majority", quorum(n), { mean, weights } or a function.');
  if ("quorum" in policy) {
    settings.only(policy, ["quorum"], "the policy's settings");
    const count = settings.count(policy.quorum, "a quorum");
    if (count > labels.length) settings.refuse(`${labels.length} critics cannot make a quorum of ${count}.`);
    return (verdicts) => ({
      passed: Object.values(verdicts).filter(({ passed }) => passed).length >= count,
      score: scoreOf(verdicts, count),
    });
  }
  settings.only(policy, ["mean", "weights"], "the policy's settings");
  settings.only(policy.weights ?? {}, labels, "the critics");
  const least =
    shareOf(settings, policy.mean, "mean") ?? settings.refuse("the policy needs a mean to reach.");
  const weights = new Map(Object.entries(policy.weights ?? {}));
  for (const [label, weight] of weights)
    if (!(Number.isFinite(weight) && weight > 0))
      settings.refuse(`the weight of "${label}" must be above zero.`);
  return (verdicts) => {
    const score = meanOf(verdicts, weights);
    return { passed: score >= least, score };
  };
}

/** Several critics at once, none of which sees another's word. It is itself a critic. */
export function parallelReflection<Task = unknown, Draft = unknown>(
  name: string,
  given: ParallelReflectionOptions<Task, Draft>,
): Workflow<Submission<Task, Draft>, Critique<Draft>> {
  const settings = new Settings(`The Parallel Reflection "${String(name)}"`);
  settings.only(given, ["critics", "policy", "veto", "rubric", "within", "retry", "timeout", "budget"]);
  const options = given as ParallelReflectionOptions<unknown, unknown>;
  const { veto = [], rubric, within, retry, timeout, budget } = options;
  const critics = labelled(settings, options.critics, "critics");
  const labels = critics.map(([label]) => label);
  const tally = tallyOf(settings, options.policy ?? "all", labels);
  if (!Array.isArray(veto) || veto.some((label) => !labels.includes(label)))
    settings.refuse(`veto must be a list of the critics: ${labels.join(", ")}.`);

  const branches = byLabel(critics, (by, label) => critic(label, { by, rubric, retry, timeout }));
  return workflow<Submission>(name, { pattern: "parallel-reflection", budget })
    .parallel("critics", branches, { join: "partial", within })
    .done(
      ({ critics }) => {
        const verdicts = verdictsIn(critics);
        const { passed, score } = tally(verdicts);
        const heard = critics.missing.length < labels.length;
        return merged(verdicts, passed && heard && veto.every((label) => verdicts[label]?.passed), score);
      },
      { evidence: "caller" },
    ) as Workflow<Submission, Critique<Draft>>;
}
