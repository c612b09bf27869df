import { KeelsonError } from "../core/error.ts";
import type { Role, TaskResult } from "../core/events.ts";
import { known, type ReviewNode, type ValidateNode } from "../core/plan.ts";
import { type Issue, parse, spellIssues } from "../graph/schema.ts";
import { digestOf } from "../values/digest.ts";
import { callExitTest, verdictOf } from "./exit-test.ts";
import { lookUp, prepareEffect, send } from "./send.ts";
import type { Task } from "./task.ts";

const MAX_BRANCHES = 1_000_000;

/** Calls the user code that a role names, and turns what it returns into a result for the core. */
export function perform(task: Task, role: Role): Promise<TaskResult> {
  const { node } = task;
  if (node.kind === "effect") {
    return role === "prepare"
      ? prepareEffect(task, node)
      : role === "send"
        ? send(task, node)
        : lookUp(task, node);
  }
  if (node.kind === "review") return prepareReview(task, node);
  if (node.kind === "validate") return validate(task, node);
  if (node.kind === "wait") return prepareWait(task);
  if (node.kind === "orchestrate") return preparePlan(task, node.max);
  switch (role) {
    case "run":
      return run(task);
    case "choose":
      return choose(task);
    case "until":
      return testExit(task);
    case "evidence":
      return accept(task);
    default:
      return prepareChildren(task);
  }
}

async function run(task: Task): Promise<TaskResult> {
  const { node, code, flow, context } = task;
  const input = (): unknown => task.read(task.assignment.scope.values[0]);
  if (node.kind === "input") {
    return {
      value: await task.keep(
        await parse(code.schema, input(), "invalid_input", `The input of "${flow.name}"`),
        "input",
      ),
    };
  }
  let output = await (code.inline
    ? code.inline(input(), task.view, context)
    : code.run?.(task.view, context));
  const name = node.kind === "done" ? "output" : node.name;
  if (code.schema) {
    output = await parse(
      code.schema,
      output,
      "invalid_output",
      `The output of "${node.kind === "done" ? flow.name : name}"`,
    );
  }
  return { value: await task.keep(output, name) };
}

async function testExit(task: Task): Promise<TaskResult> {
  const test = (): unknown => task.code.until?.(task.read(task.visit.loop?.last), task.view, task.context);
  return verdictOf(await callExitTest(task.code, task.assignment.environment, test));
}

async function prepareWait(task: Task): Promise<TaskResult> {
  const given = (await task.code.times?.(task.view, task.context)) as (Date | number)[];
  const now = task.assignment.environment.machine.now();
  return { times: given.map((time) => (typeof time === "number" ? now + time : time.getTime())) };
}

async function preparePlan(task: Task, maxSteps: number): Promise<TaskResult> {
  const data = task.read(task.assignment.scope.values[0]);
  const { inputs, ...read } = await known(task.code.readPlan, "a plan's reader")(data, maxSteps);
  return { ...read, value: { items: await task.keepEach(inputs, "the steps' inputs") } };
}

async function choose(task: Task): Promise<TaskResult> {
  const { node, code, context } = task;
  const chosen = await code.choose?.(task.view, context);
  const label = task.assignment.environment.vault.secrets.redact(String(chosen)).slice(0, 200);
  const target =
    node.kind === "route" ? node.branches.find((branch) => branch.label === label)?.target : undefined;
  const wantsInput = target && "flow" in target && !task.assignment.plan.flows[target.flow]?.inline;
  return { label, ...(wantsInput && code.input ? await prepareChildren(task) : {}) };
}

async function prepareChildren(task: Task): Promise<TaskResult> {
  const { node } = task;
  const input = await task.code.input?.(task.view, task.context);
  if (node.kind !== "map") return { value: await task.keep(input, `${node.name}'s input`) };
  if (typeof input !== "object" || input === null || !(Symbol.iterator in input)) {
    throw new KeelsonError(
      "invalid_input",
      `"${node.name}" maps over a list, and was given ${input === null ? input : typeof input}.`,
    );
  }
  const items: unknown[] = [];
  for (const item of input as Iterable<unknown>) {
    if (items.push(item) > MAX_BRANCHES)
      throw new KeelsonError("invalid_input", `A map may have at most ${MAX_BRANCHES} items.`);
  }
  return { value: { items: await task.keepEach(items, `${node.name}'s items`) } };
}

/** A check that forgets to return, or returns something that only looks true, must not pass. */
export function issuesIn(verdict: unknown, what: string): Issue[] {
  if (typeof verdict === "boolean") return verdict ? [] : [{ message: `${what} returned false.` }];
  if (!Array.isArray(verdict)) {
    const got = verdict === null ? verdict : typeof verdict;
    throw new KeelsonError(
      "invalid_option",
      `${what} must return true, false or a list of issues, and returned ${got}.`,
    );
  }
  return verdict.map((issue) =>
    typeof issue?.message === "string" ? { ...issue, message: issue.message } : { message: String(issue) },
  );
}

async function validate(task: Task, node: ValidateNode): Promise<TaskResult> {
  const subject = await task.subject(node.of);
  const digest = digestOf(subject);
  const issues = issuesIn(
    await task.code.check?.(subject, task.view, task.context),
    `The check of "${node.name}"`,
  );
  if (issues.length === 0) return { digest };
  const message = task.assignment.environment.vault.secrets.redact(
    `"${node.of}" did not pass "${node.name}": ${spellIssues(issues)}`,
  );
  const detail = task.record({ issues }, "issues");
  return { digest, fault: { name: "KeelsonError", code: "invalid", message, at: task.path, detail } };
}

async function prepareReview(task: Task, node: ReviewNode): Promise<TaskResult> {
  const subject = await task.subject(node.of);
  const { preview } = task.code;
  return { digest: digestOf(subject), value: preview && task.record(String(preview(subject)), "preview") };
}

async function accept(task: Task): Promise<TaskResult> {
  const output = task.read(task.assignment.scope.values[task.visit.node]);
  const check = known(task.code.check, "an acceptance check");
  const issues = issuesIn(await check(output, task.view, task.context), "The acceptance check");
  if (issues.length === 0) return { label: "accepted" };
  throw new KeelsonError("evidence_failed", `"${task.flow.name}" is not done: ${spellIssues(issues)}`, {
    details: { issues },
  });
}
