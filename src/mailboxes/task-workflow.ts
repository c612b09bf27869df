import { KeelsonError, messageOf } from "../core/error.ts";
import { causesEffect } from "../core/plan.ts";
import type { Context } from "../graph/context.ts";
import { type Effect, type Receipt, Rejected } from "../graph/effect.ts";
import { definitionOf, type ScopeView, type Workflow } from "../graph/program.ts";
import { onlyChecking } from "../graph/schema.ts";
import type { Settings } from "../graph/settings.ts";
import { type Chain, workflow } from "../graph/workflow.ts";
import type { RunError } from "../ports/host.ts";
import { sha256 } from "../values/digest.ts";
import { splitId } from "../values/run-id.ts";
import { runWorker } from "./command.ts";
import { folderOf } from "./crew.ts";
import { contractOf, problemWith } from "./evidence.ts";
import type { CommandMailbox, Mailbox, WorkflowMailbox } from "./mailbox.ts";
import type { Order, Report } from "./protocol.ts";
import {
  backingOff,
  escalating,
  giveUp,
  MAX_BLOCKS,
  MAX_ESCALATIONS,
  type Round,
  unblocking,
  withFailure,
} from "./rounds.ts";
import { discard } from "./scratch.ts";

// A task is a run of an ordinary workflow: a loop whose every pass orders the work, has it done, judges the report by
// the evidence, and goes on by rule. So it needs no engine of its own.

/** The nodes of a pass from which receipts are read. */
export const NODES = { attempts: "attempts", work: "work", verdict: "verdict" } as const;
/** The process is stopped by its own limit first, and so gets to say why. */
const NODE_TIMEOUT_SLACK_MS = 30_000;

/** The outcome of one attempt, once the evidence has been heard. */
export interface Verdict {
  state: "verified" | "refuted" | "failed" | "blocked";
  problem?: string;
  report: Report;
}

/** How a mailbox's work is added to a pass, and how its node's value is read. */
interface Work {
  add(pass: Chain): Chain;
  reportIn(value: unknown, key: string): Report;
  /** Whether another attempt after this report could repeat what must not be. */
  isRisky(report: Report): boolean;
}

/** The same for every attempt at one task. */
function taskKey({ run }: Context): string {
  return sha256(splitId(run).run).slice(0, 32);
}

/** A failure before any worker had the task, or one whose report travels with the error. */
function reportOfError({ message, report }: RunError): Report {
  return (
    (report as Report | undefined) ?? {
      status: "failed",
      reason: message,
      changed: false,
      key: "",
      artifacts: {},
    }
  );
}

function commandWork(name: string, mailbox: CommandMailbox, settings: Settings): Work {
  const { work = "effect", resource } = mailbox;
  const timeoutMs = settings.duration(mailbox.timeout ?? "1h", "timeout") ?? 0;
  const options = { timeout: timeoutMs + NODE_TIMEOUT_SLACK_MS, onError: reportOfError };
  const run = (order: Order, key: string, context: Context): Promise<Report> =>
    runWorker(name, mailbox, timeoutMs, order, key, context);
  const send: Effect<Order>["send"] = async (order, context) => {
    if (work === "idempotent") return run(order, taskKey(context), context);
    const report = await run(order, context.key, context);
    if (report.status === "done" || (report.status === "failed" && report.changed === true)) return report;
    const proven = report.status === "blocked" || report.changed === false;
    const reason = report.reason ?? "The worker failed.";
    throw Object.assign(
      proven ? new Rejected(reason) : new Error(`${reason}${report.log ? ` It said: ${report.log}` : ""}`),
      { report },
    );
  };
  const effect: Effect<Order> = {
    send,
    idempotent: work === "idempotent",
    interruptible: true,
    resource: typeof resource === "function" ? ({ input }) => resource(input) : resource,
  };
  return {
    add: (pass) =>
      work === "read"
        ? pass.step(
            NODES.work,
            ({ order }, context) => run(order as Order, taskKey(context), context),
            options,
          )
        : pass.effect(NODES.work, effect as Effect<unknown>, {
            ...options,
            of: "order",
            retry: 1,
            sendWithin: "1m",
          }),
    reportIn: (value) => {
      if (!("source" in Object(value))) return value as Report;
      const receipt = value as Receipt<Report>;
      // Even a person's word that it happened has to meet the evidence.
      return receipt.source === "person"
        ? { status: "done", output: receipt.value, key: receipt.key, artifacts: {} }
        : receipt.value;
    },
    isRisky: ({ status, changed }) => work === "effect" && (status === "done" || changed !== false),
  };
}

function workflowWork({ workflow: child }: WorkflowMailbox): Work {
  const acts = child.plan.flows[0]?.nodes.some((node) => causesEffect(child.plan, node)) === true;
  // The wrapper keeps a child's output apart from a failure.
  const wrapped = workflow<unknown>(child.name)
    .child("run", child as Workflow<unknown>)
    .done(({ run }): Partial<Report> => ({ status: "done", output: run }), { evidence: "caller" });
  return {
    add: (pass) =>
      pass.child(NODES.work, wrapped, {
        input: ({ order }) => (order as Order).input,
        onError: ({ message }: RunError) => ({ status: "failed", reason: message }),
      }),
    reportIn: (value, key) => ({ ...(value as Report), key, artifacts: {} }),
    isRisky: () => acts,
  };
}

/** An even share of what is left, for each attempt that may still come. */
function reserveOf(mailbox: CommandMailbox, { left }: Round, context: Context): Order["reserve"] {
  const { tokens, usd } = context.remaining();
  const share = {
    tokens: tokens < Infinity ? Math.max(1, Math.floor(tokens / left)) : undefined,
    usd: usd < Infinity ? Math.max(1, Math.floor((usd * 1e6) / left)) / 1e6 : undefined,
  };
  return { ...share, ...mailbox.reserve };
}

async function orderOf(name: string, mailbox: Mailbox, round: Round, context: Context): Promise<Order> {
  const { input, made, failures, advice } = round;
  const order = { input, number: made + 1, problems: failures.at(-1)?.problems ?? [], advice, reserve: {} };
  if (!("command" in mailbox)) return order;
  const reserve = reserveOf(mailbox, round, context);
  // Asked for here, so that an empty budget ends the task, or waits, before anything is in flight.
  (await context.reserve({ ...reserve, calls: 1 })).settle({ tokens: 0, usd: 0, calls: 0 });
  const notes = await context.notes(mailbox.role ?? name);
  return { ...order, reserve, notes: { ...notes, role: notes.role || (mailbox.instructions ?? "") } };
}

/** What a verified report asks for beside its output. What cannot be done is an error, which names it. */
async function followUp(
  name: string,
  mailbox: Mailbox,
  { verified }: Round,
  context: Context,
): Promise<string[]> {
  if (!("command" in mailbox) || !verified) return [];
  const { notes, notesVersion: version, submit = [] } = verified;
  const problems: string[] = [];
  const note = (error: unknown): undefined => {
    if (!(error instanceof KeelsonError) || /^(database_|disk_full|budget_|cancelled)/.test(error.code))
      throw error;
    problems.push(error.message);
  };
  if (notes) await context.notes(mailbox.role ?? name, { ...notes, version }).catch(note);
  const handed: string[] = [];
  for (const { mailbox: to, input, ...options } of submit) {
    const task = await context.submit(to, input, options).catch(note);
    if (task) handed.push(task.id);
  }
  if (problems.length === 0) return handed;
  throw new KeelsonError(
    "invalid_input",
    `Its work is verified, but not all that it asked for could be done. ${problems.join(" ")}`,
    {
      details: { output: verified.output, handed },
    },
  );
}

function passOf(name: string, mailbox: Mailbox, attempts: number, settings: Settings): Workflow {
  const contract = contractOf(mailbox, settings);
  if ("command" in mailbox && contract.length === 0)
    settings.refuse(
      "a command needs evidence, since exit code 0 is not success. Give a schema, a function, { file }, { command } or { url }.",
    );
  const work = "command" in mailbox ? commandWork(name, mailbox, settings) : workflowWork(mailbox);
  const { escalate, retryDelay = "1s" } = mailbox;
  const roundIn = ({ input }: ScopeView): Round => ({ ...(input as Round), made: (input as Round).made + 1 });

  const judge = async (scope: ScopeView, context: Context): Promise<Verdict> => {
    const report = work.reportIn(scope[NODES.work], taskKey(context));
    const { status, reason = "The worker failed.", output, key, scratch, submit = [] } = report;
    if (status !== "done")
      return { state: status === "blocked" ? status : "failed", problem: reason, report };
    const { input, since } = roundIn(scope);
    const stranger = submit.find(
      (task) => !("handsTo" in mailbox && mailbox.handsTo?.includes(task.mailbox)),
    );
    const problem = stranger
      ? `It may not hand tasks to ${JSON.stringify(stranger.mailbox)}. Name that in handsTo.`
      : await problemWith(contract, { input, output, key, scratch }, mailbox, since, context);
    return { state: problem === undefined ? "verified" : "refuted", problem, report };
  };
  const unjudged = (error: RunError, scope: ScopeView, context: Context): Verdict => ({
    state: "refuted",
    problem: `Its evidence could not be checked: ${messageOf(error)}`,
    report: work.reportIn(scope[NODES.work], taskKey(context)),
  });
  const standing = (scope: ScopeView): { round: Round; report: Report; risky: boolean } => {
    const { state, problem = "", report } = scope[NODES.verdict] as Verdict;
    const round = roundIn(scope);
    const spent = state !== "blocked" || round.blocks >= MAX_BLOCKS;
    return {
      round: spent ? withFailure(round, report, problem) : round,
      report,
      risky: work.isRisky(report),
    };
  };
  const choose = async (scope: ScopeView, { run }: Context): Promise<string> => {
    const { state, report } = scope[NODES.verdict] as Verdict;
    if ("command" in mailbox) await Promise.all([report.scratch, folderOf(splitId(run).run)].map(discard));
    if (state === "verified") return state;
    const { round, risky } = standing(scope);
    if (state === "blocked" && round.blocks < MAX_BLOCKS) return state;
    if (round.left > 0 && !risky) return "retry";
    return escalate && round.escalations < MAX_ESCALATIONS ? "escalate" : "fail";
  };
  const verified = (scope: ScopeView): Round => {
    const { output, notes, submit } = (scope[NODES.verdict] as Verdict).report;
    return {
      ...roundIn(scope),
      verified: { output, notes, submit, notesVersion: (scope.order as Order).notes?.version },
    };
  };
  const branches = {
    verified,
    ...("command" in mailbox && { blocked: unblocking() }),
    retry: backingOff(attempts, settings.duration(retryDelay, "retryDelay") ?? 0),
    // It is there even if it is never taken, so that turning it on strands no task.
    escalate: escalating(name, escalate ?? "person"),
    fail: (scope: ScopeView) => giveUp(standing(scope).round),
  };
  const ordered = (workflow("attempt") as unknown as Chain).step("order", ({ input }, context) =>
    orderOf(name, mailbox, input as Round, context),
  );
  return work
    .add(ordered)
    .step(NODES.verdict, judge, { retry: { attempts: 3, delay: "500ms" }, onError: unjudged })
    .route("next", choose, branches, { input: standing })
    .done(({ next }) => next, { evidence: "caller" });
}

/** The workflow of which each task of a mailbox is a run. */
export function taskWorkflow(name: string, mailbox: Mailbox, settings: Settings): Workflow {
  const isCommand = "command" in mailbox;
  const attempts = settings.count(mailbox.attempts ?? (isCommand ? 3 : 1), "attempts");
  const schema = isCommand ? mailbox.input : definitionOf(mailbox.workflow).code[0]?.[0]?.schema;
  // A workflow parses its own input, so here it is only checked, and handed over as it came.
  const input = schema && (isCommand ? schema : onlyChecking(schema));
  const start = workflow(`${name}-mailbox`, { input, budget: mailbox.budget } as object) as unknown as Chain;
  if (!isCommand && attempts === 1 && mailbox.evidence === undefined && !mailbox.escalate)
    return start.child(NODES.work, mailbox.workflow).done(({ work }) => work, { evidence: "caller" });

  const first = ({ input }: ScopeView): Round => ({
    input,
    since: Date.now(),
    made: 0,
    left: attempts,
    blocks: 0,
    escalations: 0,
    failures: [],
  });
  const roundIn = (scope: ScopeView): Round => scope[NODES.attempts] as Round;
  return start
    .loop(NODES.attempts, first, passOf(name, mailbox, attempts, settings), {
      until: (round) => (round as Round).verified !== undefined,
      max: attempts + MAX_BLOCKS + MAX_ESCALATIONS,
    })
    .step("handed", (scope, context) => followUp(name, mailbox, roundIn(scope), context))
    .done((scope) => roundIn(scope).verified?.output, {
      evidence: (_, scope) => roundIn(scope).verified !== undefined,
    });
}
