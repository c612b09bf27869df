import { z } from "zod";
import {
  type Attempts,
  type Awaitable,
  type Budget,
  type Context,
  digestOf,
  type Effect,
  List,
  type RunError,
  type Schema,
  Settings,
  type Undo,
  type Verdict,
  type Workflow,
  workflow,
} from "../../index.ts";
import { embed } from "../embed.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement, type Rule } from "../judgement.ts";
import { giveUp, type OtherwiseOptions } from "../otherwise.ts";
import {
  type Appraisal,
  type Critique,
  type CritiqueIssue,
  critic,
  type Submission,
  spellBlockers,
} from "./critique.ts";

/** What `allow` and a reviewer see, and what `apply` is sent. */
export interface Repair<Task = unknown, Fix = unknown> {
  task: Task;
  fix: Fix;
}

/** A fix, with what the check said after it, or else why it was not applied. */
export interface TriedRepair<Fix = unknown> {
  fix: Fix;
  checked?: Critique;
  notApplied?: string;
}

/** What a repairer is given. The fixes that were applied are still in place. */
export interface RepairRequest<Task = unknown, Fix = unknown> {
  task: Task;
  issues: readonly CritiqueIssue[];
  tried: readonly TriedRepair<Fix>[];
}

export interface SelfHealLoopOptions<Task, Fix, Snapshot> extends Pick<Attempts, "retry" | "timeout"> {
  /** Looks at the world, as a test suite or a health probe does, and answers as a critic would. */
  check: Rule<Task, Appraisal> | Workflow<Task, Appraisal>;
  /** Gives the next fix, or `null` if it has none. It changes nothing. The runtime's model unless set. */
  repair?: Judge<RepairRequest<Task, Fix>, { fix: Fix | null }>;
  instructions?: string;
  /** The schema of a fix. Without it a model writes text. */
  fix?: Schema<unknown, Fix>;
  /** A guard on each fix, such as that it leaves the tests alone. */
  allow?: Rule<Repair<Task, Fix>, Verdict>;
  /** If set, a person approves each fix. */
  review?: OtherwiseOptions["review"];
  /** Called just before the first fix is applied. */
  snapshot: (task: Task, context: Context) => Awaitable<Snapshot>;
  apply: Effect<Repair<Task, Fix>> | Effect<Repair<Task, Fix>>["send"];
  /** Is given the task as `input` and the snapshot as `output`, if the run ends any way but healed. */
  restore: Undo<Task, NoInfer<Snapshot>>;
  /** The most fixes, applied or not; 3 unless set. */
  maxRepairs?: number;
  budget?: Budget;
}

export interface SelfHealResult<Fix = unknown> {
  /** `healthy` needed no repair. */
  status: "healthy" | "healed";
  /** What the check said at the start. */
  found: Critique;
  tried: readonly TriedRepair<Fix>[];
}

interface Healing {
  task: unknown;
  checked: Critique;
  tried: List<TriedRepair>;
  stopped?: string;
}

type Options = SelfHealLoopOptions<unknown, unknown, unknown>;
type Mending = Healing & { fix: unknown };

const OPTIONS = ["check", "repair", "instructions", "fix", "allow", "review", "snapshot", "apply", "restore"];

function checkOf({ check, retry, timeout }: Options): Workflow<Submission, Critique> {
  const by = workflow<Submission>("check")
    .child("said", judgement("check", check, { instructions: "", retry, timeout }), {
      input: ({ input }) => input.task,
    })
    .done(({ said }) => said, { evidence: "caller" });
  return critic("check", { by });
}

/** Guards one fix, and sends it. The snapshot comes after any wait for a person, so that it is not stale. */
function applicationOf(options: Options): Workflow<Mending, unknown> {
  const { allow = () => true, review, snapshot, apply, restore, retry, timeout } = options;
  const saving = workflow<unknown>("snapshot")
    .step("snapshot", ({ input }, context) => snapshot(input, context), { undo: restore, retry, timeout })
    .done(() => true, { evidence: "caller" });
  const allowed = workflow<Mending>("application")
    .step("repair", ({ input: { task, fix } }): Repair => ({ task, fix }))
    .validate("allowed", { of: "repair", check: (repair, _, context) => allow(repair, context) });
  const guarded = review
    ? (allowed.review("approved", { of: "repair", ...review }) as unknown as typeof allowed)
    : allowed;
  return guarded
    .route(
      "saved",
      ({ input }) => (input.tried.toArray().some(({ checked }) => checked) ? "already" : "first"),
      { already: () => true, first: saving },
      { input: ({ input }) => input.task },
    )
    .effect("applied", apply, {
      of: "repair",
      requires: (review ? ["allowed", "approved"] : ["allowed"]) as "allowed"[],
    })
    .done(() => undefined, { evidence: "caller" });
}

function roundOf(options: Options, check: Workflow<Submission, Critique>): Workflow<Healing, Healing> {
  const { repair, instructions, retry, timeout } = options;
  const repairer = judgement<RepairRequest, { fix: unknown }>("repair", repair, {
    instructions: instructionsOf(
      instructions,
      "A check reports these issues. Give one fix for their cause, or null if you know of none. Never get round the check itself. The fixes in `tried` are still in place, except those that were not applied.",
    ),
    output: z.object({ fix: embed(options.fix ?? (isModel(repair) ? z.string() : undefined)).nullable() }),
    retry,
    timeout,
  });
  const rechecking = workflow<Mending>("recheck")
    .child("checked", check, { input: ({ input }) => ({ task: input.task, draft: null }) })
    .done(
      ({ input: { fix, ...state }, checked }): Healing => ({
        ...state,
        checked,
        tried: state.tried.append({ fix, checked }),
        stopped: checked.score < state.checked.score ? "a fix made it worse" : undefined,
      }),
      { evidence: "caller" },
    );
  const mending = workflow<Mending>("mending")
    .child("refusal", applicationOf(options), { onError: ({ message }: RunError) => message })
    .route("mended", ({ refusal }) => (refusal === undefined ? "applied" : "refused"), {
      applied: rechecking,
      refused: ({ input: { fix, ...state }, refusal }): Healing => ({
        ...state,
        tried: state.tried.append({ fix, notApplied: String(refusal) }),
      }),
    })
    .done(({ mended }) => mended, { evidence: "caller" });
  return workflow<Healing>("round")
    .child("proposed", repairer, {
      input: ({ input }) => ({
        task: input.task,
        issues: input.checked.issues,
        tried: input.tried.toArray(),
      }),
    })
    .route(
      "next",
      ({ input, proposed: { fix } }) => {
        if (fix === null || fix === undefined) return "none";
        const digest = digestOf(fix);
        return input.tried.toArray().some((each) => digestOf(each.fix) === digest) ? "repeat" : "mend";
      },
      {
        mend: mending,
        none: ({ input }): Healing => ({ ...input, stopped: "no fix was found" }),
        repeat: ({ input }): Healing => ({ ...input, stopped: "a fix that had been tried came back" }),
      },
      { input: ({ input, proposed }) => ({ ...input, fix: proposed.fix }) },
    )
    .done(({ next }) => next, { evidence: "caller" });
}

/** Applies fixes until an outside check passes. If it never does, the start is restored. */
export function selfHealLoop<Task = string, Fix = string, Snapshot = unknown>(
  name: string,
  given: SelfHealLoopOptions<Task, Fix, Snapshot>,
): Workflow<Task, SelfHealResult<Fix>> {
  const settings = new Settings(`The Self-Heal Loop "${String(name)}"`);
  settings.only(given, [...OPTIONS, "maxRepairs", "retry", "timeout", "budget"]);
  const options = given as Options;
  if (isModel(options.check))
    settings.refuse("check must be a function or a workflow that looks at the world.");
  if (!options.apply || !options.restore) settings.refuse("give both apply and restore.");
  settings.function(options.snapshot, "snapshot");
  settings.schema(options.fix, "fix");
  if (options.allow !== undefined) settings.function(options.allow, "allow");
  if (options.review !== undefined)
    settings.only(options.review, ["role", "expires"], "the review's settings");
  const max = settings.count(options.maxRepairs ?? 3, "maxRepairs");
  const check = checkOf(options);

  const healing = workflow<Healing>("healing")
    .loop("rounds", ({ input }) => input, roundOf(options, check), {
      until: ({ checked, stopped, tried }) => checked.passed || stopped !== undefined || tried.length >= max,
      max,
    })
    .done(({ rounds }) => rounds, { evidence: "caller" });
  const startOf = ({ input, found }: { input: unknown; found: Critique }): Healing => ({
    task: input,
    checked: found,
    tried: List.of(),
  });
  return workflow<unknown>(name, { pattern: "self-heal-loop", budget: options.budget })
    .child("found", check, { input: ({ input }) => ({ task: input, draft: null }) })
    .route(
      "end",
      ({ found }) => (found.passed ? "well" : "heal"),
      { well: startOf, heal: healing },
      { input: startOf },
    )
    .done(
      ({ found, end: { checked, tried, stopped = "its repairs ran out" } }): SelfHealResult => {
        const record = { found, tried: tried.toArray() };
        if (checked.passed) return { status: found.passed ? "healthy" : "healed", ...record };
        return giveUp(`"${name}" did not heal it: ${stopped}. ${spellBlockers(checked)}`, record);
      },
      // A later failure in the caller is no reason to put the fault back.
      { evidence: (_, { end }) => end.checked.passed, final: true },
    ) as Workflow<Task, SelfHealResult<Fix>>;
}
