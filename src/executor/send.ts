import { KeelsonError } from "../core/error.ts";
import type { TaskResult } from "../core/events.ts";
import { type EffectNode, known } from "../core/plan.ts";
import { Tokens } from "../identity/tokens.ts";
import type { Clock } from "../ports/machine.ts";
import { digestOf } from "../values/digest.ts";
import { faultOf } from "./faults.ts";
import type { Task } from "./task.ts";

export async function prepareEffect(task: Task, node: EffectNode): Promise<TaskResult> {
  const payload = await task.subject(node.of);
  const { resource: declared, idempotent } = known(task.code.effect, "an effect's code");
  const resource = typeof declared === "function" ? declared(payload) : declared;
  if (declared !== undefined && (typeof resource !== "string" || resource === "")) {
    throw new KeelsonError(
      "invalid_option",
      `The resource of "${node.name}" must be text that is not empty.`,
    );
  }
  const { secrets } = task.assignment.environment.vault;
  return {
    digest: digestOf(payload),
    key: task.context.key,
    resource: resource && secrets.redact(resource),
    idempotent: (typeof idempotent === "function" ? idempotent(payload) : idempotent) === true || undefined,
  };
}

function notSent(why: string, retryable: boolean): KeelsonError {
  return new KeelsonError("not_sent", `Not sent: ${why}`, { details: { retryable } });
}

/** The wall clock may be set back, and the steady one stops while a machine sleeps, so the longer time counts. */
function stopwatch(clock: Clock): () => number {
  const [wall, steady] = [clock.now(), clock.elapsed()];
  return () => Math.max(clock.now() - wall, clock.elapsed() - steady);
}

/** Checks the digest, the permission, the approvers, the lease and the deadline, in that order, and then calls. */
export async function send(task: Task, node: EffectNode): Promise<TaskResult> {
  const effect = known(task.code.effect, "an effect's code");
  const { digest, passes } = known(task.visit.effect, "an effect's intent");
  const payload = await task.subject(node.of);
  const { machine, memory, vault } = task.assignment.environment;
  const sinceChecksBegan = stopwatch(machine);
  const request = { payload, digest, passes: structuredClone(passes) };
  const permitted = effect.authorize ? await effect.authorize(request, task.context) : true;
  if (digestOf(payload) !== digest) throw notSent("the payload is not the one that was intended.", false);
  if (permitted !== true)
    throw new KeelsonError("unauthorized", `Not sent: the authorize hook of "${node.name}" refused.`);
  const tokens = new Tokens(memory, vault.secrets, machine.now);
  for (const pass of passes) {
    const withdrawal = pass.review && (await tokens.withdrawal(task.assignment.run, pass));
    if (withdrawal) throw new KeelsonError("unauthorized", `Not sent: ${withdrawal}`);
  }
  if (task.stoppedBy) throw task.stoppedBy;

  const sinceAsking = stopwatch(machine);
  const permit = await task.assignment.host.permitSend();
  if ("code" in permit) throw notSent(permit.message, true);
  if (task.stoppedBy) throw task.stoppedBy;
  if (sinceChecksBegan() > node.sendWithinMs)
    throw notSent(`its checks took more than the ${node.sendWithinMs} ms that sendWithin allows.`, true);
  if (sinceAsking() >= permit.leaseMs) throw notSent("the worker stalled past its lease.", true);
  // Nothing may be awaited between those checks and the call.
  task.called = true;
  return receipt(task, await effect.send(payload, task.context));
}

export async function lookUp(task: Task, node: EffectNode): Promise<TaskResult> {
  const answer = await task.code.effect?.lookup?.(await task.subject(node.of), task.context);
  if (answer?.status === "found") return { label: "found", ...receipt(task, answer.value) };
  if (answer?.status === "not_found" || answer?.status === "never") return { label: answer.status };
  throw new KeelsonError(
    "invalid_output",
    'A look-up must return a status of "found", "not_found" or "never".',
  );
}

/** The effect happened even if its receipt cannot be stored, so that must not look like a failed send. */
function receipt(task: Task, value: unknown): TaskResult {
  try {
    return { value: task.record(value, "receipt") };
  } catch (error) {
    const { fault, blobs } = faultOf(task.assignment.environment.vault, error, task.path);
    task.blobs.push(...blobs);
    return { fault: { ...fault, message: `The effect happened, but its receipt is lost. ${fault.message}` } };
  }
}
