// The faults that `npm run mutate` plants. Each replaces text that occurs exactly once in a file of src.

export const FAULTS = [
  {
    name: "skip the digest comparison with a guard's pass",
    file: "core/effects.ts",
    from: "pass?.record.digest !== digest ||",
    to: "!pass ||",
  },
  {
    name: "skip the digest comparison before the call",
    file: "executor/send.ts",
    from: "if (digestOf(payload) !== digest)",
    to: "if (false)",
  },
  {
    name: "take an approval of another digest",
    file: "core/guards.ts",
    from: '(type === "approve" || digest !== undefined) && digest !== review.digest',
    to: "false",
  },
  { name: "spend an approval twice", file: "core/apply-node.ts", from: "pass.spentOn = key;", to: ";" },
  {
    name: "pass a value that failed its validator",
    file: "core/guards.ts",
    from: "if (!result.fault) {",
    to: "if (result.digest) {",
  },
  {
    name: "ignore a refusal by authorize",
    file: "executor/send.ts",
    from: "if (permitted !== true)",
    to: "if (permitted === undefined)",
  },
  {
    name: "take in a signal again under its key",
    file: "core/waits.ts",
    from: "key === undefined ? undefined :",
    to: "true ? undefined :",
  },
  {
    name: "let two waits take one signal",
    file: "core/apply.ts",
    from: "!event.taken?.includes(number)",
    to: "true",
  },
  {
    name: "end a wait for all with one signal",
    file: "core/waits.ts",
    from: "taken.length < signals.length ||",
    to: "(taken.length === 0 && signals.length > 0) ||",
  },
  {
    name: "ignore a mailbox's concurrency",
    file: "stores/sqlite/queue.ts",
    from: ">= concurrency",
    to: "> concurrency",
  },
  { name: "resend on unknown", file: "core/effects.ts", from: " && (!doubt || idempotent))", to: ")" },
  {
    name: 'take "not found" as proof of absence',
    file: "core/effects.ts",
    from: 'result?.label === "never"',
    to: "result?.label",
  },
  {
    name: "take a lost send as not sent",
    file: "core/effects.ts",
    from: "wasInFlight && !outcome?.unsent",
    to: "wasInFlight && outcome && !outcome.unsent",
  },
  {
    name: "take any error from a send as a rejection",
    file: "executor/execute.ts",
    from: "!task.called || thrown instanceof Rejected",
    to: "true",
  },
  {
    name: "drop the owner from the fence",
    file: "stores/sqlite/store.ts",
    from: "AND head = ? AND owner = ?",
    to: "AND head = ? AND ? IS NOT NULL",
  },
  {
    name: "drop the head from the fence",
    file: "stores/sqlite/store.ts",
    from: "AND head = ? AND owner = ?",
    to: "AND ? IS NOT NULL AND owner = ?",
  },
  {
    name: "act on a commit that the fence refused",
    file: "runtime/committer.ts",
    from: "place === undefined || taken[place] === true",
    to: "true",
  },
  {
    name: "drop the lease check before the call",
    file: "executor/send.ts",
    from: "if (sinceAsking() >= permit.leaseMs)",
    to: "if (false)",
  },
  {
    name: "accept the outcome of a stale attempt",
    file: "core/decide.ts",
    from: "visitOf(scope).task?.attempt !== input.attempt",
    to: "visitOf(scope).task?.attempt === undefined",
  },
  {
    name: "release a resource while its effect is unknown",
    file: "runtime/replica.ts",
    from: '"effect.unknown": "unknown"',
    to: '"effect.unknown": "settled"',
  },
  {
    name: "keep a resource after a rejection",
    file: "runtime/replica.ts",
    from: '"effect.rejected": "settled"',
    to: '"effect.rejected": "known"',
  },
  { name: "skip the sync before an effect", file: "core/events.ts", from: 'case "effect.sending":', to: "" },
  {
    name: "skip the sync before a paid call",
    file: "core/events.ts",
    from: "return event.amount.bytes === undefined;",
    to: "return false;",
  },
  {
    name: "report an ending before the sync",
    file: "core/events.ts",
    from: 'return event.scope === "";',
    to: "return false;",
  },
  {
    name: "acknowledge a start before the sync",
    file: "runtime/driver.ts",
    from: "batch.sync ||= sync === true;",
    to: "",
  },
  {
    name: "acknowledge an answer before the sync",
    file: "stores/sqlite/store.ts",
    from: "this.#db.transaction(true,",
    to: "this.#db.transaction(false,",
  },
  {
    name: "commit an event without its large value",
    file: "runtime/attempt.ts",
    from: "      input,\n      blobs,",
    to: "input,",
  },
  { name: "fire a join twice", file: "core/apply-node.ts", from: "visit.fan = undefined;", to: "" },
  {
    name: "fire a quorum one result short",
    file: "core/joins.ts",
    from: "? join.count :",
    to: "? join.count - 1 :",
  },
  { name: "let a join's losers run on", file: "core/joins.ts", from: "if (!keep)", to: "if (miss)" },
  {
    name: "do not charge an allowance",
    file: "core/apply.ts",
    from: "scope.returns[event.allowance] = round;",
    to: "",
  },
  {
    name: "give a loop one pass too many",
    file: "core/nodes.ts",
    from: "passes < node.max",
    to: "passes <= node.max",
  },
  {
    name: "retry once too often",
    file: "core/retries.ts",
    from: "visit.failures >= retry.attempts",
    to: "visit.failures > retry.attempts",
  },
  {
    name: "do not hold a reservation in the budget",
    file: "core/apply-task.ts",
    from: "commit(state, scope, event.amount, 1);",
    to: "",
  },
  {
    name: "do not charge a lost attempt",
    file: "core/attempts.ts",
    from: "outcome?.spent ?? reserved",
    to: "outcome?.spent",
  },
  {
    name: "end a run while an effect is in flight",
    file: "core/scopes.ts",
    from: " || scope.visit?.effect) return;",
    to: ") return;",
  },
  {
    name: "call a cancelled send rejected",
    file: "core/scopes.ts",
    from: "!visit || visit.effect?.inFlight ||",
    to: "!visit ||",
  },
  {
    name: "skip the acceptance check",
    file: "core/nodes.ts",
    from: 'role === "run" && node.evidence === "own"',
    to: "false",
  },
  {
    name: "let a parent absorb an abandoned effect",
    file: "core/scopes.ts",
    from: 'ending.status === "unknown" || ending.fault.code',
    to: "ending.fault.code",
  },
  {
    name: "migrate back across an effect",
    file: "core/resumption.ts",
    from: "enters && (place >= index || vanished)",
    to: "false",
  },
  {
    name: "never report a lost attempt",
    file: "runtime/duties.ts",
    from: 'this.#run.submit({ input: { type: "lose", scope: id, attempt: command.attempt } });',
    to: ";",
  },
  {
    name: "put a run down with no time to wake it",
    file: "runtime/replica.ts",
    from: "dueAt === Infinity ? {} : { dueAt }",
    to: "dueAt === 0 ? { dueAt } : {}",
  },
  {
    name: "end without undoing",
    file: "core/scopes.ts",
    from: "if (deeds.length === 0) {",
    to: "if (deeds.length >= 0) {",
  },
  {
    name: "undo the earliest first",
    file: "core/apply.ts",
    from: "a.order - b.order",
    to: "b.order - a.order",
  },
  {
    name: "let a route absorb a failed undo",
    file: "core/scopes.ts",
    from: " || ending.fault.code === UNDO_FAILED",
    to: "",
  },
  {
    name: "run a plan that has a cycle",
    file: "core/steps.ts",
    from: "if (at < 0) return;",
    to: "if (at < 1e9) return;",
  },
  { name: "let one check serve two steps", file: "core/steps.ts", from: "unspent.delete(pass);", to: "" },
  {
    name: "start a step before all of its needs are done",
    file: "core/steps.ts",
    from: "if (unmet[later] === 0) ready.push(later);",
    to: "if (!ready.includes(later)) ready.push(later);",
  },
];

/** A file's text with a fault planted in it. */
export function plant({ name, file, from, to }, text) {
  const parts = text.split(from);
  if (parts.length === 2) return parts.join(to);
  throw new Error(
    `"${name}" needs \`${from}\` once in src/${file}, which has it ${parts.length - 1} times. Update scripts/mutate-faults.js.`,
  );
}
