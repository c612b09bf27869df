import { isAgentResult } from "../agent/options.ts";
import { KeelsonError } from "../core/error.ts";
import type { Workflow } from "../graph/program.ts";
import type { RunResult, UsageReport } from "../ports/host.ts";
import type { Runtime } from "../runtime/options.ts";
import { digestOf } from "../values/digest.ts";
import type { Case } from "./case.ts";
import { latencyOf } from "./latency.ts";
import { applyScorer, type Sample, type Score, type Scorer } from "./score.ts";
import { type Trial, totalUsd } from "./trial.ts";

/** The name under which an eval's approvals are recorded. */
const APPROVER = "keelson eval (unread)";

/** What an eval may do, and how it scores. */
export interface Terms {
  scorers: Readonly<Record<string, Scorer>>;
  sendEffects: boolean;
  approve: boolean;
}

/** Refuses a workflow that could send an effect by any path, unless that was asked for. */
export function refuseEffects({ name, plan }: Workflow, { sendEffects }: Terms): void {
  const effects = plan.flows.flatMap((flow) =>
    flow.nodes.filter(({ kind }) => kind === "effect").map((node) => `${flow.name}.${node.name}`),
  );
  if (sendEffects || effects.length === 0) return;
  throw new KeelsonError(
    "invalid_option",
    `"${name}" has effects (${[...new Set(effects)].join(", ")}), and an eval would send them for every case. Point them at a test target, then allow them with --send-effects, or sendEffects in code.`,
  );
}

function costOf({ usd, unpricedCalls }: UsageReport): number | null {
  return unpricedCalls > 0 ? null : usd;
}

function answerIn(output: unknown): unknown {
  return isAgentResult(output) ? output.output : output;
}

function verdictOn(result: RunResult, scores: Record<string, Score>): Pick<Trial, "outcome" | "reason"> {
  if (result.error) {
    const { node, message } = result.error;
    return { outcome: result.status, reason: node ? `at ${node}: ${message}` : message };
  }
  if (result.status !== "done")
    return { outcome: "waiting", reason: result.waiting.map(({ kind, id }) => `${kind} ${id}`).join(", ") };
  const unpassed = Object.entries(scores).filter(([, { status }]) => status !== "passed");
  if (unpassed.length === 0) return { outcome: "accepted" };
  return {
    outcome: unpassed.some(([, { status }]) => status === "error") ? "scorer_error" : "wrong",
    reason: unpassed.map(([name, { score, reason }]) => `${name}: ${reason ?? `scored ${score}`}`).join("; "),
  };
}

/** Runs and scores the trials of one variant. */
export class Runner {
  readonly #name: string;
  readonly #workflow: Workflow<unknown>;
  readonly #runtime: Runtime;
  readonly #terms: Terms;

  constructor(name: string, workflow: Workflow<unknown>, runtime: Runtime, terms: Terms) {
    this.#name = name;
    this.#workflow = workflow;
    this.#runtime = runtime;
    this.#terms = terms;
  }

  /** Rejects only for a failure that is not the case's own, such as a full disk. */
  async trial(tried: Case & { id: string }, repeat: number, key: string): Promise<Trial> {
    const { id, line, input, expected } = tried;
    const heading = { case: id, line, variant: this.#name, repeat };
    const [earlier] = await this.#runtime.list({ workflow: this.#workflow.name, tenant: "", key });
    let result: RunResult;
    try {
      result = await this.#runtime.run(this.#workflow, input, { key });
    } catch (error) {
      if (!(error instanceof KeelsonError && ["invalid_input", "unstorable"].includes(error.code)))
        throw error;
      const unspent = { usd: 0, scoringUsd: 0, tokens: 0, models: [], latencyMs: 0, reused: false };
      return {
        ...heading,
        outcome: "invalid_input",
        reason: error.message,
        input,
        expected,
        scores: {},
        ...unspent,
      };
    }
    if (this.#terms.approve) result = await this.#approveAll(result);

    const output = answerIn(result.output);
    const { scores, scoringUsd } = await this.#score({ columns: {}, ...tried, output, result }, key);
    const usage = await this.#runtime.usage(result.id);
    return {
      ...heading,
      ...verdictOn(result, scores),
      run: result.id,
      input,
      expected,
      output,
      scores,
      usd: costOf(usage),
      scoringUsd,
      tokens: usage.tokens,
      models: usage.models.map(({ model }) => model),
      latencyMs: await latencyOf(this.#runtime.trace(result.id)),
      reused: earlier !== undefined,
    };
  }

  /** This ends, since every way back to a review spends an allowance. */
  async #approveAll(first: RunResult): Promise<RunResult> {
    let result = first;
    for (;;) {
      const reviews = result.waiting.filter((item) => item.kind === "review");
      if (reviews.length === 0) return result;
      for (const { id, digest } of reviews) {
        await this.#runtime.approve(id, { digest, by: APPROVER }).catch((error: unknown) => {
          // It may have expired, or an earlier approval may have closed the join above it.
          if (!(error instanceof KeelsonError && ["not_open", "already_answered"].includes(error.code)))
            throw error;
        });
      }
      result = await this.#runtime.resume(result.id);
    }
  }

  async #score(sample: Omit<Sample, "run">, key: string): Promise<Pick<Trial, "scores" | "scoringUsd">> {
    const scores: [string, Score][] = [];
    const costs = new Map<string, number | null>();
    for (const [name, scorer] of sample.result.status === "done" ? Object.entries(this.#terms.scorers) : []) {
      const run: Sample["run"] = async (workflow, input) => {
        refuseEffects(workflow, this.#terms);
        const result = await this.#runtime.run(workflow, input, {
          key: `${key}:${digestOf([name, input]).slice(0, 16)}`,
        });
        costs.set(result.id, costOf(await this.#runtime.usage(result.id)));
        return result;
      };
      scores.push([name, await applyScorer(scorer, { ...sample, run })]);
    }
    return { scores: Object.fromEntries(scores), scoringUsd: totalUsd([...costs.values()]) };
  }
}
