import { existsSync } from "node:fs";
import { KeelsonError, messageOf } from "../core/error.ts";
import type { Plan } from "../core/plan.ts";
import { shapeDifference, shapeOf } from "../core/shape.ts";
import type { Host, RunSummary } from "../ports/host.ts";
import { NOTICE } from "../server/notices/webhook.ts";
import type { Invariants } from "../verify/invariants.ts";
import {
  invariantsIn,
  isConfiguration,
  isInProject,
  loadModule,
  loadWorkflowFile,
  type Origin,
  originOf,
} from "./workflow-file.ts";

/** The invariants of one workflow file, and the plan that they speak of. */
export interface Claims {
  workflow: string;
  plan: Plan;
  invariants?: Invariants;
}

export async function claimsIn(file: string): Promise<Claims> {
  const loaded = await loadWorkflowFile(file);
  return { workflow: loaded.workflow.name, plan: loaded.workflow.plan, invariants: invariantsIn(loaded) };
}

/** Loads a file from the folder that it was run in. A failure is given back as its message. */
async function claimsAt({ file, cwd }: Origin): Promise<Claims | string> {
  const here = process.cwd();
  try {
    if (existsSync(cwd)) process.chdir(cwd);
    if (isConfiguration((await loadModule(file)).exported))
      return "it was started from a configuration. Name the workflow's own file with --file.";
    return await claimsIn(file);
  } catch (error) {
    return messageOf(error);
  } finally {
    process.chdir(here);
  }
}

/** Finds the user's own invariants for each run: in the file that was named, or else in the one that it remembers. */
export class RunInvariants {
  readonly #host: Host;
  readonly #named?: Claims;
  readonly #remembered = new Map<string, Claims | string>();

  constructor(host: Host, named?: Claims) {
    this.#host = host;
    this.#named = named;
  }

  /** The invariants, or why there are none to check. */
  async for(run: RunSummary): Promise<Invariants | string> {
    const claims = this.#named?.workflow === run.workflow ? this.#named : await this.#rememberedBy(run);
    if (typeof claims === "string") return claims;
    if (claims.workflow !== run.workflow)
      return `its file now holds "${claims.workflow}". Name another with --file.`;
    if (Object.keys(claims.invariants ?? {}).length === 0) return "its file exports no invariants.";
    try {
      const pinned = await this.#host.plan(run.id);
      if (shapeOf(pinned) !== shapeOf(await this.#host.plan(run.id, { current: true })))
        return "it was migrated, and they speak of one version.";
      if (shapeOf(pinned) === shapeOf(claims.plan)) return claims.invariants ?? {};
      return `it has changed since: ${shapeDifference(pinned, claims.plan)}. Name the old version with --file.`;
    } catch (error) {
      if (error instanceof KeelsonError && error.code === "database_corrupt") return "its plan is damaged.";
      throw error;
    }
  }

  async #rememberedBy(run: RunSummary): Promise<Claims | string> {
    if (run.mailbox !== undefined)
      return "it is a mailbox's task, and they speak of a workflow that is run alone.";
    if (run.workflow.startsWith(NOTICE)) return "it is a notice, which has none.";
    const origin = originOf(run.origin);
    if (!origin) return "it was not started from a file. Name one with --file.";
    if (!isInProject(origin))
      return `${origin.file} is ${existsSync(origin.file) ? "not in this project" : "gone"}. Name it with --file.`;
    const claims = this.#remembered.get(origin.file) ?? (await claimsAt(origin));
    this.#remembered.set(origin.file, claims);
    return claims;
  }
}
