import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkFlow } from "../../src/core/check.ts";

const seeded = { seed: 5, numRuns: 4000 };
const FLOWS = { plain: 1, sending: 2, nesting: 3 };

const weighted = (weights) =>
  fc.constantFrom(...Object.entries(weights).flatMap(([value, weight]) => Array(weight).fill(value)));
const leads = fc.record({
  aim: weighted({
    plain: 30,
    sending: 3,
    nesting: 3,
    ahead: 20,
    last: 20,
    done: 20,
    back: 24,
    endless: 6,
    nowhere: 1,
    input: 1,
  }),
  choice: fc.nat(59),
});
const sketches = fc.record({
  kind: weighted({ step: 3, route: 2, validate: 3, review: 4, effect: 5, child: 1, parallel: 1 }),
  subject: weighted({ input: 120, first: 20, previous: 8, itself: 1, nowhere: 1 }),
  requires: weighted({ all: 60, last: 40, none: 10, first: 3, done: 1, nowhere: 1 }),
  inner: weighted({ plain: 2, sending: 1, nesting: 1 }),
  editable: fc.boolean(),
  branches: fc.array(leads, { minLength: 1, maxLength: 2 }),
  on: fc.oneof(
    fc.constant([]),
    fc.array(fc.tuple(fc.constantFrom("error", "timeout", "denied", "exhausted", "invalid"), leads), {
      maxLength: 2,
    }),
  ),
});

function flowOf(name, nodes) {
  const done = { kind: "done", name: "done", evidence: "own" };
  return { name, nodes: [{ kind: "input", name: "input", checked: false }, ...nodes, done] };
}

/** Most names fit, so that many plans are sound or have one fault alone. */
function planOf(sketched) {
  const names = sketched.map(({ kind }, index) => `${kind}${index + 1}`);
  const nodes = [];
  for (const [index, { kind, subject, requires, inner, editable, branches, on }] of sketched.entries()) {
    const name = names[index];
    const targetOf = ({ aim, choice }) => {
      const among = (choices) => choices[choice % choices.length];
      if (aim in FLOWS) return { flow: FLOWS[aim] };
      if (aim === "ahead") return { to: among([...names.slice(index + 1), "done"]) };
      if (aim === "last") return { to: names.slice(index + 1).at(-1) ?? "done" };
      if (aim === "back") return { to: among(names.slice(0, index + 1)), max: Math.floor(choice / 20) };
      return { to: aim === "endless" ? among(names.slice(0, index + 1)) : aim };
    };
    const previous = names[index - 1] ?? "input";
    const of = { first: index > 0 ? names[0] : "input", previous, itself: name }[subject] ?? subject;
    const guards = nodes.filter((node) => node.kind !== "effect" && node.of === of).map(({ name }) => name);
    const required = { all: guards, last: guards.slice(-1), none: [], first: [names[0]] }[requires];
    const fields = {
      route: { branches: branches.map((lead, at) => ({ label: `b${at}`, target: targetOf(lead) })) },
      validate: { of },
      review: { of, editable },
      effect: { of, requires: required ?? [requires] },
      child: { flow: FLOWS[inner] },
      parallel: { join: { kind: "all" }, branches: [{ label: "only", flow: FLOWS[inner] }] },
    };
    const routes = Object.fromEntries(on.map(([trouble, lead]) => [trouble, targetOf(lead)]));
    nodes.push({ kind, name, ...fields[kind], on: routes });
  }
  return {
    flows: [
      flowOf("root", nodes),
      flowOf("plain", []),
      flowOf("sending", [{ kind: "effect", name: "sent", of: "input", requires: [] }]),
      flowOf("nesting", [{ kind: "child", name: "inner", flow: FLOWS.sending }]),
    ],
  };
}

const route = (...aims) => ({ kind: "route", branches: aims.map((aim) => ({ aim, choice: 0 })) });
const shaped = (...shapes) =>
  fc.tuple(
    ...shapes.map((shape) =>
      sketches.map((sketch) => ({ ...sketch, ...(shape.kind ? shape : { kind: shape }) })),
    ),
  );
// Chance alone seldom puts two effects behind one guard, whether in a row or as alternatives.
const plans = fc
  .noBias(
    fc.oneof(
      { arbitrary: fc.array(sketches, { minLength: 2, maxLength: 7 }), weight: 10 },
      shaped("step", "validate", "review", "effect", "effect"),
      shaped("validate", "effect", "step", "effect"),
      shaped("review", route("plain", "last"), "effect", route("done"), "effect"),
      shaped("review", "route", "effect", "route", "effect"),
    ),
  )
  .map(planOf);
const problemsOf = (plan) => checkFlow(plan, plan.flows[0]);

// The oracle. It walks every path as a run would, and shares no code with the checker.

const placeOf = (nodes, name) => nodes.findIndex((node) => node.name === name);

function sends({ kind, flow, branches = [], on = {} }) {
  const opened = [{ flow }, ...branches.map((branch) => branch.target ?? branch), ...Object.values(on)];
  return kind === "effect" || opened.some(({ flow }) => flow === FLOWS.sending || flow === FLOWS.nesting);
}

/** Each way out of a node. A handler gives the node a value, but only its own work makes it pass. */
function movesOf(nodes, at) {
  const { kind, branches, on = {} } = nodes[at];
  if (kind === "done") return [];
  const routes = [
    ...(kind === "route" ? branches.map(({ label, target }) => [label, target]) : []),
    ...Object.entries(on).map(([trouble, target]) => [`on ${trouble}`, target]),
  ];
  return [
    ...(kind === "route" ? [] : [{ arrow: "->", to: at + 1, gives: "pass" }]),
    ...routes.map(([label, { to, max }]) =>
      to === undefined
        ? { arrow: `-(${label})->`, to: at + 1, gives: "value" }
        : { arrow: `-(${label})->`, to: placeOf(nodes, to), max, gives: "nothing" },
    ),
  ];
}

function namesMissing(nodes) {
  return nodes.some(({ of, requires = [] }, at) => {
    const earlier = nodes.slice(0, at).map(({ name }) => name);
    const read = of === undefined ? [] : [of, ...requires];
    return read.some((name) => !earlier.includes(name)) || movesOf(nodes, at).some(({ to }) => to < 1);
  });
}

function judge({ flows: [{ nodes }] }) {
  const codes = new Set();
  const bypasses = new Set();
  if (namesMissing(nodes)) return { codes: codes.add("missing_node"), bypasses };
  const entered = new Set();
  const walked = new Set();

  /** `trail` says what each node on the way gave, as far as no return has voided it. */
  const walk = (at, trail) => {
    if (walked.has(`${at}:${trail}`)) return;
    walked.add(`${at}:${trail}`);
    entered.add(at);
    const node = nodes[at];
    const subject = placeOf(nodes, node.of);
    if (subject >= 0 && (trail[subject] ?? "nothing") === "nothing") codes.add("missing_node");
    for (const name of node.requires ?? []) {
      const guard = nodes[placeOf(nodes, name)];
      const fits = ["validate", "review"].includes(guard.kind) && guard.of === node.of;
      const passed = trail[placeOf(nodes, name)] === "pass";
      if (!fits || !passed) codes.add("guard_bypass");
      if (fits && !passed) bypasses.add(`${node.name} around ${name}`);
      const spent = nodes.some(
        ({ of, requires }, by) => trail[by] && of === guard.of && requires?.includes(name),
      );
      if (spent && guard.kind === "review") codes.add("approval_reused");
    }
    // A return may not pass over an effect at all, even one that this path went round.
    const goBack = (to, crossed, given) => {
      if (crossed.some(sends)) codes.add("effect_crossed");
      walk(to, given.slice(0, to));
    };
    if (node.editable) goBack(subject + 1, nodes.slice(subject + 1, at), trail);
    for (const { to, max, gives } of movesOf(nodes, at)) {
      const given = Object.assign([...trail], { [at]: gives });
      if (to > at) {
        walk(to, given);
        continue;
      }
      if (max === undefined) codes.add("unbounded_cycle");
      if (!given[to]) codes.add("missing_node");
      goBack(to, nodes.slice(to, at + 1), given);
    }
  };
  walk(0, []);
  if (entered.size < nodes.length) codes.add("unreachable_node");
  return { codes, bypasses };
}

/** What a sound plan does that a careless checker would refuse. */
function featuresOf({ flows: [{ nodes }] }) {
  const jumps = nodes.flatMap((_, at) => movesOf(nodes, at).map(({ to }) => to - at));
  const required = nodes.flatMap(({ requires = [] }) => requires);
  const shared = required.filter((name, index) => required.indexOf(name) < index);
  const returns = jumps.some((distance) => distance <= 0);
  return {
    "a guarded effect": required.length > 0,
    "a guarded effect and a jump ahead": required.length > 0 && jumps.some((distance) => distance > 1),
    "a guarded effect and a return": required.length > 0 && returns,
    "a child's effect and a return": returns && nodes.some((node) => node.kind !== "effect" && sends(node)),
    "an edit and an effect": nodes.some(({ editable }) => editable) && nodes.some(sends),
    "a review for either of two effects": shared.some((name) => name.startsWith("review")),
    "a validation for two effects": shared.some((name) => name.startsWith("validate")),
  };
}

describe("the plan checker", () => {
  test("refuses exactly the plans in which a walk of every path finds a fault, and names each fault", () => {
    const refusals = {};
    const features = {};
    const property = fc.property(plans, (plan) => {
      const found = [...new Set(problemsOf(plan).map(({ code }) => code))].sort();
      const { codes } = judge(plan);
      // Where the graph itself is broken, what else is wrong with it is a matter of opinion.
      const broken = ["unreachable_node", "missing_node"].find((code) => codes.has(code));
      if (broken) expect(found).toContainEqual(expect.toBeOneOf([broken, "unreachable_node"]));
      else expect(found).toEqual([...codes].sort());
      if (found.length === 1) refusals[found[0]] = (refusals[found[0]] ?? 0) + 1;
      for (const [feature, present] of Object.entries(featuresOf(plan)))
        features[feature] = (features[feature] ?? 0) + Number(present && found.length === 0);
    });
    fc.assert(property, seeded);
    // Each fault was often the only one, and plans that come close to each were often accepted.
    expect(Object.keys(refusals).sort()).toEqual([
      "approval_reused",
      "effect_crossed",
      "guard_bypass",
      "missing_node",
      "unbounded_cycle",
      "unreachable_node",
    ]);
    for (const [kind, count] of Object.entries({ ...refusals, ...features }))
      expect(count, kind).toBeGreaterThan(30);
  });

  test("reports each bypass with a real path that reaches the effect without the guard's pass", () => {
    let followed = 0;
    const property = fc.property(plans, (plan) => {
      const { nodes } = plan.flows[0];
      const reported = [];
      for (const { message, path } of problemsOf(plan)) {
        const [, effect, guard] = message.match(/^"(\w+)" can be reached without passing "(\w+)"/) ?? [];
        if (!effect) continue;
        reported.push(`${effect} around ${guard}`);
        const [start, ...rest] = path.split(/ (->|-\(.+?\)->) /);
        expect([start, rest.at(-1)]).toEqual(["input", effect]);
        for (let at = 0, step = 0; step < rest.length; step += 2) {
          const move = movesOf(nodes, at).find(({ arrow }) => arrow === rest[step]);
          expect(nodes[move?.to]?.name, path).toBe(rest[step + 1]);
          expect(nodes[at].name === guard && move.gives === "pass", path).toBe(false);
          at = move.to;
        }
        followed++;
      }
      const { codes, bypasses } = judge(plan);
      if (!codes.has("missing_node")) expect(reported.sort()).toEqual([...bypasses].sort());
    });
    fc.assert(property, { ...seeded, numRuns: 2000 });
    expect(followed).toBeGreaterThan(100);
  });
});
