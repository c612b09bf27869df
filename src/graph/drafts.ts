import type { JoinPolicy, PlanNode } from "../core/plan.ts";
import { resolveClaims } from "./assertions.ts";
import type { Effect } from "./effect.ts";
import type { Joined } from "./joined.ts";
import { type Body, inputDraft, NodeDrafter } from "./node-drafter.ts";
import {
  definitionOf,
  type FlowDraft,
  isWorkflow,
  type NodeDraft,
  type OfScope,
  type OfValue,
} from "./program.ts";
import { inspect, isSchema, type Schema } from "./schema.ts";
import { waitOf } from "./waits.ts";

const COMMON = ["retry", "timeout", "idleTimeout", "onError", "onTimeout", "onExhausted"];
const PARENT = [...COMMON, "onDeny", "budget"];
const FAN = [...PARENT, "join", "within", "losers", "concurrency"];
const UNLIMITED = Number.MAX_SAFE_INTEGER;

/** Turns one call of the builder into a node, refusing bad arguments at that call. */
export class Drafter extends NodeDrafter {
  /** `given` is the node whose value its undo gets as `input`. */
  step(run: OfScope, given?: string): NodeDraft {
    const { output, tool } = this.accept([...COMMON, "output", "tool", "undo"]);
    return this.node(
      () => ({ kind: "step", tool, given }),
      {
        run: this.function(run, "the step"),
        schema: this.schema(output, "output"),
      },
      this.#undo(),
    );
  }

  route(choose: OfScope, branches: object): NodeDraft {
    const { input, budget } = this.accept([...PARENT, "input"]);
    const leads = this.labelled(branches).map(([label, to]) => ({
      label,
      lead: this.lead(label, to, "scope"),
    }));
    if (leads.length === 0) this.refuse("a route needs at least one branch.");
    const limits = this.budget(budget);
    return this.node(
      (place) => ({
        kind: "route",
        branches: leads.map(({ label, lead }) => ({ label, target: lead(place) })),
        budget: limits,
      }),
      { choose: this.function(choose, "the router"), input },
    );
  }

  child(workflow: unknown): NodeDraft {
    if (!isWorkflow(workflow)) this.refuse("a child must be a workflow. Does it end with .done()?");
    return this.childFlow(definitionOf(workflow).draft);
  }

  childFlow(flow: FlowDraft): NodeDraft {
    const { input, budget } = this.accept([...PARENT, "input", "undo"]);
    const rest = { prepares: input !== undefined, budget: this.budget(budget) };
    return this.node((place) => ({ kind: "child", flow: place(flow), ...rest }), { input }, this.#undo());
  }

  parallel(branches: object): NodeDraft {
    const { input } = this.accept([...FAN, "input"]);
    const flows = this.labelled(branches).map(([label, body]) => ({
      label,
      flow: this.flow(label, body, "scope"),
    }));
    const rest = { prepares: input !== undefined, ...this.#fan(UNLIMITED) };
    return this.node(
      (place) => ({
        kind: "parallel",
        branches: flows.map(({ label, flow }) => ({ label, flow: place(flow) })),
        ...rest,
      }),
      { input },
    );
  }

  map(items: OfScope, body: unknown): NodeDraft {
    this.accept(FAN);
    const flow = this.flow(this.nodeName, body, "value");
    const rest = this.#fan(16);
    return this.node((place) => ({ kind: "map", flow: place(flow), prepares: true, ...rest }), {
      input: this.function(items, "the list"),
    });
  }

  loop(start: OfScope, body: unknown): NodeDraft {
    const { until, max, budget } = this.accept([...PARENT, "until", "max"]);
    const flow = this.flow(this.nodeName, body, "value");
    const rest = { max: this.count(max, "a loop's allowance, max,"), budget: this.budget(budget) };
    return this.node((place) => ({ kind: "loop", flow: place(flow), prepares: true, ...rest }), {
      input: this.function(start, "the starting value"),
      until: this.function(until, "until"),
    });
  }

  resolve(): NodeDraft {
    const { of, by } = this.accept([...COMMON, "of", "by"]);
    const subject = this.name(of, "of");
    const settle = this.function(by, "by");
    const run: OfScope = (scope, context) =>
      resolveClaims(
        scope[subject] as Joined<unknown>,
        (conflict) => settle(conflict, scope, context) as undefined,
      );
    return this.node(() => ({ kind: "step", of: subject }), { run });
  }

  validate(): NodeDraft {
    const { of, check, rework, onInvalid } = this.accept([...COMMON, "of", "check", "rework", "onInvalid"]);
    if (rework !== undefined) {
      this.only(rework, ["to", "max"], "the rework settings");
      if (onInvalid)
        this.refuse("give rework or onInvalid, not both. onExhausted takes over when rework runs out.");
      this.given = { ...this.given, onInvalid: { goto: rework.to, max: rework.max } };
    }
    const subject = this.name(of, "of");
    const bySchema =
      (schema: Schema): OfValue =>
      async (value) => {
        const result = await inspect(schema, value);
        return "issues" in result ? result.issues : true;
      };
    return this.node(() => ({ kind: "validate", of: subject }), {
      check: isSchema(check) ? bySchema(check) : this.function(check, "check"),
    });
  }

  review(): NodeDraft {
    const { of, role, expires, edit, preview, onDeny } = this.accept([
      "of",
      "role",
      "expires",
      "edit",
      "preview",
      "onDeny",
      "onTimeout",
      "onExhausted",
    ]);
    if (onDeny === "end" || onDeny === "pause") this.given = { ...this.given, onDeny: undefined };
    const rest = { of: this.name(of, "of"), role, expiresMs: this.duration(expires, "expires") };
    return this.node(
      () => ({ kind: "review", editable: edit !== undefined, pauses: onDeny === "pause", ...rest }),
      {
        schema: this.schema(edit, "edit"),
        preview: preview && this.function(preview, "preview"),
      },
    );
  }

  effect(action: Effect<unknown> | Effect<unknown>["send"]): NodeDraft {
    const {
      of,
      requires = [],
      sendWithin,
      tool,
      retry = 3,
      timeout = "60s",
    } = this.accept([...COMMON, "onDeny", "of", "requires", "sendWithin", "tool", "undo"]);
    const effect = typeof action === "function" ? { send: action } : action;
    this.only(
      effect,
      ["send", "lookup", "idempotent", "interruptible", "resource", "authorize"],
      "an effect's parts",
    );
    this.function(effect.send, "send");
    for (const hook of ["lookup", "authorize"] as const)
      if (effect[hook] !== undefined) this.function(effect[hook], hook);
    if (!Array.isArray(requires)) this.refuse("requires must be a list of node names.");
    this.given = { ...this.given, retry, timeout };
    const rest = {
      of: this.name(of, "of"),
      requires: [...new Set<string>(requires)],
      looksUp: effect.lookup !== undefined,
      sendWithinMs: this.duration(sendWithin, "sendWithin") ?? 10_000,
    };
    return this.node(() => ({ kind: "effect", tool, ...rest }), { effect }, this.#undo());
  }

  wait(things: object): NodeDraft {
    const { for: mode = "first", within } = this.accept([
      "for",
      "within",
      "onTimeout",
      "onError",
      "onExhausted",
    ]);
    if (mode !== "first" && mode !== "all") this.refuse('for must be "first" or "all".');
    const { body, code } = waitOf(this.labelled(things), this);
    const withinMs = this.duration(within, "within");
    return this.node(() => ({ kind: "wait", for: mode, ...body, withinMs }), code);
  }

  done(run: OfScope, schema?: Schema): NodeDraft {
    const { evidence, retry, final } = this.accept(["evidence", "final", "retry", "timeout", "idleTimeout"]);
    const check =
      evidence === undefined || evidence === "caller" ? undefined : this.function(evidence, "evidence");
    // What was just written may take a moment to show, so an acceptance check gets three tries.
    this.given = { ...this.given, retry: retry ?? (check && 3) };
    const who = check ? "own" : evidence && "caller";
    return this.node(() => ({ kind: "done", evidence: who, final: final ? true : undefined }), {
      run: this.function(run, "done's output"),
      schema,
      check,
    });
  }

  /** A function or an effect becomes a flow of that one effect, which its receipt vouches for. */
  #undo(): FlowDraft | undefined {
    const { undo } = this.given;
    if (undo === undefined || isWorkflow(undo)) return undo && definitionOf(undo).draft;
    if (typeof undo !== "function" && typeof Object(undo).send !== "function")
      this.refuse("undo must be a function, an effect, or a workflow that ends with .done().");
    const name = `undo-${this.nodeName}`.slice(0, 100);
    const send = new Drafter(name, "undo", { of: "input" }).effect(undo as Effect<unknown>);
    const done = new Drafter(name, "done", { evidence: "caller" }).done(() => undefined);
    return { name, nodes: [inputDraft(), send, done] };
  }

  #fan(
    defaultConcurrency: number,
  ): Omit<Body<Extract<PlanNode, { kind: "map" }>>, "kind" | "flow" | "prepares"> {
    const { join = "all", within, losers = "cancel", concurrency = defaultConcurrency, budget } = this.given;
    if (losers !== "cancel" && losers !== "keep") this.refuse('losers must be "cancel" or "keep".');
    if (join !== "all" && join !== "partial" && join?.quorum === undefined)
      this.refuse('join must be "all", "partial" or quorum(n).');
    const policy: JoinPolicy =
      typeof join === "string"
        ? { kind: join }
        : { kind: "quorum", count: this.count(join.quorum, "a quorum") };
    return {
      join: policy,
      losers,
      concurrency: concurrency === Infinity ? UNLIMITED : this.count(concurrency, "concurrency"),
      withinMs: this.duration(within, "within"),
      budget: this.budget(budget),
    };
  }
}
