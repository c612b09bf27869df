import fc from "fast-check";
import { goto, quorum, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { decide } from "../../src/core/decide.ts";
import { commandOf, wakeTimeOf } from "../../src/core/pending.ts";
import { emptyState } from "../../src/core/state.ts";
import { gate, open } from "../support/scratch.ts";

const seeded = { seed: 3, numRuns: 600 };
const WITHIN_MS = 1000;
// Not in the order of the alphabet, so that sorting cannot pass for the declared order.
const LABELS = ["m", "c", "x", "a", "q", "f"];

/** Of the branches that are running, the one of least `lateness` ends next. */
function joinsOf(misses, deadlines) {
  const outcome = fc.oneof({ arbitrary: fc.constant("done"), weight: 3 }, fc.constantFrom(...misses));
  const joins = fc.record({
    kind: fc.constantFrom("map", "parallel"),
    branches: fc.array(fc.record({ outcome, lateness: fc.nat(99) }), { maxLength: LABELS.length }),
    policy: fc.oneof(fc.constant("all"), fc.constant("partial"), fc.integer({ min: 1, max: 4 })),
    concurrency: fc.constantFrom(1, 2, 3, Infinity, Infinity),
    losers: fc.constantFrom("cancel", "keep"),
    endsBeforeDeadline: deadlines,
  });
  // A quorum that named branches can never meet is refused when the workflow is defined.
  return fc
    .noBias(joins)
    .filter(({ kind, policy, branches }) => kind === "map" || !(policy > branches.length));
}

const nameOf = ({ kind }, branch) => (kind === "map" ? String(branch) : LABELS[branch]);
const soonest = ({ branches }, running) =>
  running.toSorted((a, b) => branches[a].lateness - branches[b].lateness || a - b)[0];

/** What the manual promises, with no word from the core. */
function model(join) {
  const { branches, policy, concurrency, losers, endsBeforeDeadline } = join;
  const statuses = branches.map(() => "skipped");
  const order = [];
  const widths = [];
  let running = [];
  let started = 0;
  const close = (fired, timedOut = false) => {
    const kept = fired && losers === "keep";
    for (const branch of running) statuses[branch] = timedOut ? "timed_out" : kept ? "running" : "cancelled";
    return { fired, timedOut, order, widths, started, statuses, unfinished: running, kept };
  };
  for (;;) {
    const done = order.filter((branch) => branches[branch].outcome === "done").length;
    const left = branches.length - order.length;
    if (policy === "all" && done < order.length) return close(false);
    if (typeof policy === "string" ? left === 0 : done === policy) return close(true);
    if (typeof policy === "number" && done + left < policy) return close(false);
    while (started < branches.length && running.length < concurrency) running.push(started++);
    widths.push(running.length);
    if (order.length === endsBeforeDeadline) return close(policy === "partial", true);
    const next = soonest(join, running);
    running = running.filter((branch) => branch !== next);
    statuses[next] = branches[next].outcome;
    order.push(next);
  }
}

/** A workflow that has reached its join, whose every branch runs `work`. */
function joining(join, work, routes = {}) {
  const { kind, branches, policy, concurrency, losers, endsBeforeDeadline } = join;
  const options = {
    join: typeof policy === "number" ? quorum(policy) : policy,
    within: endsBeforeDeadline === undefined ? undefined : WITHIN_MS,
    concurrency,
    losers,
    ...routes,
  };
  const indexes = [...branches.keys()];
  const named = indexes.map((branch) => [LABELS[branch], (_, context) => work(branch, context)]);
  const each = (branch, _, context) => work(branch, context);
  return kind === "map"
    ? workflow("flow").map("found", () => indexes, each, options)
    : workflow("flow").parallel("found", Object.fromEntries(named), options);
}

const FAULTS = { failed: undefined, denied: "unauthorized", exhausted: "budget_exhausted" };
const joins = joinsOf(Object.keys(FAULTS), fc.option(fc.nat(4), { nil: undefined, freq: 2 }));
const code = () => true;

/** Plays the host until the join closes. A second join follows, which no loser may count towards. */
function drive(join, { routed = true } = {}) {
  const onward = goto("next");
  const routes = routed ? { onError: onward, onDeny: onward, onExhausted: onward } : {};
  const { plan } = joining(join, code, routes).parallel("next", { only: code }).done(code);
  const state = emptyState();
  const journal = [];
  const attempts = new Map();
  let now = 0;
  const give = (input) => {
    const answer = decide(plan, state, input, now);
    if (!Array.isArray(answer)) return answer.code;
    journal.push(...answer);
    for (const scope of Object.values(state.scopes)) {
      if (commandOf(scope)?.type !== "start") continue;
      journal.push(...decide(plan, state, { type: "start", scope: scope.id }, now));
      attempts.set(scope.id, commandOf(scope).attempt);
    }
    return "accepted";
  };
  const finish = (scope, outcome) => give({ type: "finish", scope, attempt: attempts.get(scope), outcome });
  const succeed = (scope, value) => finish(scope, { kind: "succeeded", result: { value } });
  const idOf = (branch) => `/found.${nameOf(join, branch)}`;
  const end = (branch) => {
    const { outcome } = join.branches[branch];
    if (outcome === "done") return succeed(idOf(branch), { json: `value ${branch}` });
    const fault = { name: "Error", message: `reason ${branch}`, code: FAULTS[outcome] };
    return finish(idOf(branch), { kind: "failed", fault, retryable: false });
  };
  const tickAt = (time) => {
    now = time;
    return give({ type: "tick", scope: "" });
  };
  const running = () => [...join.branches.keys()].filter((branch) => idOf(branch) in state.scopes);
  const eventsOf = (type) => journal.filter((event) => event.type === type);

  const order = [];
  const widths = [];
  give({ type: "begin", input: { json: 0 } });
  if (join.kind === "map") succeed("", { items: join.branches.map((_, json) => ({ json })) });
  while (eventsOf("join.closed").length === 0) {
    widths.push(running().length);
    expect(wakeTimeOf(state.scopes[""])).toBe(join.endsBeforeDeadline === undefined ? Infinity : WITHIN_MS);
    expect(tickAt(WITHIN_MS - 1)).toBe("stale");
    if (order.length === join.endsBeforeDeadline) {
      expect(tickAt(WITHIN_MS)).toBe("accepted");
    } else {
      order.push(soonest(join, running()));
      expect(end(order.at(-1))).toBe("accepted");
    }
  }
  const report = () => state.scopes[""].values[1]?.join;
  return { state, order, widths, give, succeed, end, tickAt, idOf, running, eventsOf, report, attempts };
}

/** Checks a property of every join, and that it met enough of those that it is about. */
function forJoins(concerns, check) {
  let met = 0;
  const property = fc.property(joins, (join) => {
    const expected = model(join);
    if (concerns(expected, join)) met++;
    check(join, expected);
  });
  fc.assert(property, seeded);
  expect(met).toBeGreaterThan(20);
}

describe("a join of any width, policy and finishing order", () => {
  test("closes at the first moment that its policy is met, out of reach or out of time", () => {
    forJoins(
      ({ fired, unfinished, timedOut }) => fired && !timedOut && unfinished.length > 0,
      (join, { fired, order }) => {
        const run = drive(join);
        expect(run.order).toEqual(order);
        expect(run.eventsOf("join.closed")).toMatchObject([{ fired }]);
      },
    );
  });

  test("starts branches in declared order, as many at once as it may and no more", () => {
    forJoins(
      ({ started }, { concurrency }) => started > concurrency,
      (join, { widths, started }) => {
        const run = drive(join);
        expect(Math.max(...run.widths)).toBeLessThanOrEqual(join.concurrency);
        expect(run.widths).toEqual(widths);
        for (const branch of run.running()) run.end(branch);
        const opened = run.eventsOf("scope.opened").filter(({ scope }) => scope.startsWith("/found"));
        expect(opened.map(({ branch }) => branch)).toEqual([...Array(started).keys()]);
      },
    );
  });

  test("puts each result, or the reason for its absence, in its branch's own place", () => {
    forJoins(
      ({ fired, order }) => fired && order.some((branch, index) => branch < order[index - 1]),
      (join, { fired, statuses, order }) => {
        const report = drive(join).report();
        expect(report !== undefined).toBe(fired);
        if (!report) return;
        const places = Array.from({ length: report.size }, (_, branch) => {
          const unended = { status: branch < report.opened ? report.unfinished : "skipped" };
          return report.endings[branch] ?? unended;
        });
        const detailOf = (status, branch) =>
          status === "done"
            ? { output: { json: `value ${branch}` } }
            : { fault: { message: `reason ${branch}` } };
        expect(places).toMatchObject(
          statuses.map((status, branch) => ({
            status,
            ...(order.includes(branch) && detailOf(status, branch)),
          })),
        );
      },
    );
  });

  test("that fails with no route ends the run, and says why", () => {
    forJoins(
      ({ fired, timedOut }, { policy }) => !fired && !timedOut && policy !== "all",
      (join, { fired, timedOut, order, statuses }) => {
        const { ending } = drive(join, { routed: false }).state;
        const last = order.at(-1);
        if (fired) expect(ending).toBeUndefined();
        else if (timedOut) expect(ending).toMatchObject({ status: "failed", fault: { code: "timeout" } });
        else if (join.policy === "all")
          expect(ending).toMatchObject({ status: statuses[last], fault: { message: `reason ${last}` } });
        else {
          expect(ending).toMatchObject({ status: "failed", fault: { code: "quorum_missed" } });
          const missed = order.filter((branch) => statuses[branch] !== "done").toSorted();
          for (const branch of missed.slice(0, 5)) expect(ending.fault.message).toContain(`reason ${branch}`);
        }
      },
    );
  });

  test("cancels its losers or keeps them as declared, and the run outlasts those that it keeps", () => {
    forJoins(
      ({ kept, unfinished }) => kept && unfinished.length > 0,
      (join, { kept, unfinished }) => {
        const run = drive(join);
        const cancelled = run.eventsOf("scope.ended").filter(({ ending }) => ending.status === "cancelled");
        expect(cancelled.map(({ scope }) => scope)).toEqual(kept ? [] : unfinished.map(run.idOf));
        expect(run.running()).toEqual(kept ? unfinished : []);
        run.succeed("/next.only", { json: 0 });
        for (const branch of run.running()) {
          expect(commandOf(run.state.scopes[""])).toBeUndefined();
          run.end(branch);
        }
        run.succeed("", { json: "output" });
        expect(run.state.ending).toEqual({ status: "done", output: { json: "output" } });
      },
    );
  });

  test("closes once: late results and a late deadline change neither it nor the join after it", () => {
    forJoins(
      ({ kept, unfinished }) => kept && unfinished.length > 0,
      (join, { kept, unfinished, order }) => {
        const run = drive(join);
        const { values, visit } = structuredClone(run.state.scopes[""]);
        for (const branch of order) expect(run.end(branch)).toBe("stale");
        for (const branch of unfinished) {
          expect(run.end(branch)).toBe(kept ? "accepted" : "stale");
          const scope = run.idOf(branch);
          const late = { scope, visit: `${scope}/done`, attempt: run.attempts.get(scope) };
          if (!kept) run.give({ type: "late", ...late, result: { value: { json: "late" } } });
        }
        expect(run.tickAt(2 * WITHIN_MS)).toBe("stale");
        expect(run.state.scopes[""].values).toEqual(values);
        expect(run.state.scopes[""].visit).toEqual(visit);
        expect(run.eventsOf("join.closed")).toHaveLength(1);
        const late = run
          .eventsOf(kept ? "scope.ended" : "attempt.late")
          .filter(({ late, ending }) => !kept || (late && ending.status === "done"));
        const results = unfinished.filter((branch) => !kept || join.branches[branch].outcome === "done");
        expect(late.map(({ scope }) => scope)).toEqual(results.map(run.idOf));
      },
    );
  });

  test("marks the ending of a kept loser as late, whether or not it succeeds", () => {
    forJoins(
      ({ kept, unfinished }) => kept && unfinished.length > 0,
      (join, { kept, unfinished }) => {
        const run = drive(join);
        for (const branch of run.running()) run.end(branch);
        const late = run.eventsOf("scope.ended").filter(({ late }) => late);
        expect(late.map(({ scope }) => scope)).toEqual(kept ? unfinished.map(run.idOf) : []);
      },
    );
  });

  test("of an empty list is empty at once, except under a quorum, which it cannot meet", () => {
    const property = fc.property(joins, (join) => {
      const run = drive({ ...join, kind: "map", branches: [] });
      expect(run.widths).toEqual([]);
      if (typeof join.policy === "number") expect(run.report()).toBeUndefined();
      else expect(run.report()).toMatchObject({ size: 0, endings: [] });
    });
    fc.assert(property, { ...seeded, numRuns: 50 });
  });
});

test("later nodes see every branch of a join in declared order, with its sources or its reason", async () => {
  let heard: (event) => void;
  const runtime = await open({ db: ":memory:", onEvent: (event) => heard(event) });
  const seen = new Set();
  const firing = joinsOf(["failed", "skipped"], fc.constant(undefined)).filter((join) => model(join).fired);
  const property = fc.asyncProperty(firing, async (join) => {
    const { order, statuses, started } = model(join);
    const outputOf = (branch) => ({ branch, sources: [{ uri: `source ${branch}` }] });
    const gates = join.branches.map(() => gate());
    const work = async (branch, { skip }) => {
      await gates[branch];
      const { outcome } = join.branches[branch];
      if (outcome === "failed") throw new RangeError(`reason ${branch}`);
      return outcome === "skipped" ? skip(`reason ${branch}`) : outputOf(branch);
    };
    // Each ending lets the next branch end, and the losers all end once the join has closed.
    const turns = order.map((branch) => gates[branch]);
    heard = ({ type }) => {
      if (type === "fan.opened" || type === "scope.ended") turns.shift()?.open();
      if (type === "join.closed") for (const each of gates) each.open();
    };
    const { id, output } = await runtime.run(joining(join, work).done(({ found }) => found));

    const branches = statuses.map((status, branch) => {
      const name = nameOf(join, branch);
      const facts = { name, status, run: branch < started ? `${id}/found.${name}` : undefined };
      if (status === "done") return { ...facts, value: outputOf(branch), sources: outputOf(branch).sources };
      const reason = `reason ${branch}`;
      if (order.includes(branch))
        return { ...facts, reason, error: expect.objectContaining({ message: reason }), sources: [] };
      const why = { skipped: /before it started/, cancelled: /was cancelled/, running: /left to run/ };
      return { ...facts, reason: expect.stringMatching(why[status]), sources: [] };
    });
    const finished = branches.filter(({ status }) => status === "done");
    const named = finished.map(({ name, value }) => [name, value]);
    expect(output).toEqual({
      complete: finished.length === branches.length,
      results: join.kind === "map" ? finished.map(({ value }) => value) : Object.fromEntries(named),
      branches,
      missing: branches.filter(({ status }) => status !== "done"),
    });
    if (join.kind === "parallel") expect(Object.entries(output.results)).toEqual(named);
    for (const status of statuses.length > 0 ? statuses : ["empty"]) seen.add(status);
  });
  await fc.assert(property, { ...seeded, numRuns: 100 });
  expect([...seen].sort()).toEqual(["cancelled", "done", "empty", "failed", "running", "skipped"]);
});
