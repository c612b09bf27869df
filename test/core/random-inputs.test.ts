import fc from "fast-check";
import { goto, quorum, workflow } from "keelson";
import { expect, test } from "vitest";
import { z } from "zod";
import { apply } from "../../src/core/apply.ts";
import { decide } from "../../src/core/decide.ts";
import { commandOf, isBusy, wakeTimeOf } from "../../src/core/pending.ts";
import { emptyState, nodeOf } from "../../src/core/state.ts";

// The core never calls user code, so these bodies only give the plan its shape.
const code = () => true;
const guarded = workflow("guarded", { budget: { tokens: 60 } })
  .step("draft", code, { retry: 2, onError: code })
  .validate("checked", { of: "draft", check: code, rework: { to: "draft", max: 1 } })
  .review("ok", { of: "draft", edit: z.any(), expires: 5000, onDeny: "pause" })
  .effect("sent", { send: code, lookup: code }, { of: "draft", requires: ["checked", "ok"], onError: code })
  .done(code, { evidence: code });
const plain = workflow("plain").effect("sent", code, { of: "input" }).done(code, { evidence: code });
const { plan } = workflow("root", { budget: { tokens: 200, time: 200_000 } })
  .step("start", code, { retry: 3 })
  .parallel("early", { code, other: code }, { join: quorum(1), losers: "keep", onError: code })
  .route("pick", code, { a: code, b: goto("race"), c: goto("start", { max: 2 }) }, { onExhausted: code })
  .loop("twice", code, plain, { until: code, max: 2, onExhausted: code, onError: code })
  .parallel("race", { guarded, plain, code }, { join: quorum(2), within: 9000, onError: code, onDeny: code })
  .map("each", code, guarded, { join: "partial", concurrency: 2, within: 20_000, losers: "keep" })
  .done(code, { evidence: code });

function resultFor(scope, pick) {
  const node = nodeOf(plan, scope);
  const { role } = scope.visit.task;
  const result = { value: { json: 1 }, digest: `d${scope.revisions[1]}` };
  if (node.kind === "map") return { value: { items: Array(pick([0, 1, 3])).fill({ json: 1 }) } };
  if (role === "choose") return { label: pick(["a", "a", "b", "c"]) };
  if (role === "until") return { label: pick(["exit", "again"]) };
  if (role === "lookup") return { label: pick(["found", "not_found", "not_found", "never"]) };
  if (role === "check")
    return { ...result, fault: pick([undefined, undefined, { name: "E", message: "", code: "invalid" }]) };
  return node.kind === "effect"
    ? {
        ...result,
        key: scope.visit.id,
        idempotent: pick([true, undefined]),
        resource: pick(["r", undefined]),
      }
    : result;
}

/** Everything that a host or a person could say to a scope now. The likelier ones appear more often. */
function inputsFor(scope, pick) {
  const { id, visit } = scope;
  const command = commandOf(scope);
  const by = "someone";
  if (command?.type === "start") return [{ type: "start", scope: id }];
  if (command?.type === "acquire")
    return ["acquired", "blocked", "resume"].map((type) => ({
      type,
      scope: id,
      key: command.key,
      heldBy: "other",
    }));
  if (command) {
    const at = { scope: id, attempt: command.attempt };
    const unsent = visit.task.role === "send" && !visit.effect.inFlight;
    const good = unsent
      ? { type: "send", ...at }
      : { type: "finish", ...at, outcome: { kind: "succeeded", result: resultFor(scope, pick) } };
    const failed = {
      kind: "failed",
      fault: { name: "E", message: "" },
      retryable: true,
      unsent: unsent || pick([true, false]),
    };
    const bad = [
      { type: "lose", ...at },
      { type: "finish", ...at, outcome: failed },
      { type: "reserve", ...at, amount: { tokens: 15 } },
    ];
    return [...Array(visit.effect?.inFlight ? 2 : 14).fill(good), ...bad];
  }
  if (visit?.review) {
    const answer = { id: visit.id, by, digest: visit.review.digest, value: { json: 2 }, newDigest: "edited" };
    return ["approve", "approve", "approve", "deny", "revise"].map((type) => ({ type, ...answer }));
  }
  if (!visit?.effect?.waiting) return [];
  return [
    ...["happened", "happened", "absent", "absent", "abandon"].map((resolution) => ({
      type: "resolve",
      id: visit.effect.waiting,
      resolution,
      by,
    })),
    { type: "late", scope: id, visit: visit.id, attempt: visit.effect.sends[0], result: {} },
    { type: "resume" },
  ];
}

/** Reads the events alone, and knows nothing of how they were decided. */
function audit(events) {
  const open = new Set([""]);
  const effects = new Map();
  for (const event of events) {
    const effect = effects.get(event.scope);
    if (event.type === "scope.opened") open.add(event.scope);
    else if (event.type === "effect.intended") effects.set(event.scope, { ...event, doubt: false });
    else if (event.type === "effect.sending") {
      expect(!effect.doubt || effect.idempotent).toBe(true);
      for (const pass of effect.passes) expect(pass.digest).toBe(effect.digest);
    } else if (event.type === "effect.doubted" || event.type === "effect.cleared")
      effect.doubt = event.type === "effect.doubted";
    else if (event.type === "effect.rejected")
      expect(effects.delete(event.scope) && !effect.doubt).toBe(true);
    else if (event.type === "effect.confirmed" || event.type === "effect.abandoned")
      effects.delete(event.scope);
    else if (event.type === "scope.ended") {
      expect(open.delete(event.scope) && !effect).toBe(true);
      expect([...open].filter((id) => id.startsWith(`${event.scope}/`))).toEqual([]);
    }
  }
  expect(open.size).toBe(0);
}

test("under any inputs a run ends, keeps its guarantees, and replays to the same state", () => {
  const endings = new Set();
  const types = new Set();
  const property = fc.property(fc.infiniteStream(fc.noBias(fc.nat(9999))), (numbers) => {
    const pick = (choices) => choices[numbers.next().value % choices.length];
    let state = emptyState();
    const replayed = emptyState();
    const journal = [];
    let now = 0;
    const give = (input) => {
      const events = decide(plan, state, input, now);
      for (const event of Array.isArray(events) ? JSON.parse(JSON.stringify(events)) : []) {
        apply(plan, replayed, event);
        journal.push(event);
        types.add(event.type);
      }
      const snapshot = JSON.stringify(state);
      if (snapshot !== JSON.stringify(replayed))
        expect(JSON.parse(snapshot)).toEqual(JSON.parse(JSON.stringify(replayed)));
      state = JSON.parse(snapshot);
    };
    give({ type: "begin", input: { json: 0 } });
    for (let step = 0; !state.ending; step++) {
      const scopes = Object.values(state.scopes);
      if (step > 5000 || state.busy !== scopes.filter(isBusy).length)
        throw new Error("The run is endless, or miscounts its work.");
      const inputs = scopes.map((scope) => inputsFor(scope, pick)).filter((choices) => choices.length > 0);
      const timed = scopes.toSorted((a, b) => wakeTimeOf(a) - wakeTimeOf(b))[0];
      const luck = numbers.next().value % 200;
      if (luck === 0) give({ type: "cancel", id: pick(scopes).id, by: "someone" });
      else if (inputs.length > 0 && (luck > 5 || wakeTimeOf(timed) > now + 30_000)) give(pick(pick(inputs)));
      else {
        expect(wakeTimeOf(timed), "a run that no one can move").toBeLessThan(Infinity);
        now = Math.max(now, wakeTimeOf(timed));
        give({ type: "tick", scope: timed.id });
      }
    }
    audit(journal);
    expect(state.spent?.tokens ?? 0).toBeLessThanOrEqual(200);
    expect(state.ending.status === "unknown").toBe(journal.some(({ type }) => type === "effect.abandoned"));
    endings.add(state.ending.status);
  });
  fc.assert(property, { seed: 11, numRuns: Number(process.env.RUNS ?? 200) });
  expect([...endings]).toEqual(expect.arrayContaining(["done", "failed", "cancelled", "unknown"]));
  expect([...types]).toEqual(
    expect.arrayContaining(["review.edit_refused", "effect.unblocked", "attempt.late", "review.closed"]),
  );
});
