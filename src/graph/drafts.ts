import type { JoinPolicy, PlanNode, Target, Trouble } from "../core/plan.ts";
import { resolveClaims } from "./assertions.ts";
import type { Effect } from "./effect.ts";
import type { Joined } from "./joined.ts";
import type * as options from "./options.ts";
import {
  definitionOf,
  type FlowDraft,
  isWorkflow,
  type NodeCode,
  type NodeDraft,
  type OfScope,
  type OfValue,
  type ScopeView,
} from "./program.ts";
import { inspect, isSchema, type Schema } from "./schema.ts";
import { Settings } from "./settings.ts";
import { type WaitOptions, waitOf } from "./waits.ts";

/** Every option of every node, as JavaScript callers may pass them. */
export type Given = Partial<
  options.StepOptions<ScopeView, string> &
    Omit<options.ParallelOptions<ScopeView, string, unknown>, "onDeny"> &
    Pick<options.LoopOptions<ScopeView, string, unknown>, "until" | "max"> &
    options.ValidateOptions<ScopeView, string> &
    options.ReviewOptions<ScopeView, string, unknown> &
    Pick<options.EffectOptions<ScopeView, string, string>, "requires" | "sendWithin"> &
    Pick<WaitOptions<ScopeView, string>, "for"> &
    options.DoneOptions<ScopeView, unknown> & { of: string; check: OfValue | Schema; by: OfValue }
>;

type Place = (flow: FlowDraft) => number;
type Lead = (place: Place) => Target;
type Body<Node = PlanNode> = Node extends PlanNode ? Omit<Node, "name"> : never;

const ROUTES = {
  onError: "error",
  onTimeout: "timeout",
  onDeny: "denied",
  onExhausted: "exhausted",
  onInvalid: "invalid",
} as const;
const COMMON = ["retry", "timeout", "idleTimeout", "onError", "onTimeout", "onExhausted"];
const PARENT = [...COMMON, "onDeny", "budget"];
const FAN = [...PARENT, "join", "within", "losers", "concurrency"];
const UNLIMITED = Number.MAX_SAFE_INTEGER;

export function inputDraft(schema?: Schema): NodeDraft {
  return {
    compile: () => ({ kind: "input", name: "input", checked: schema !== undefined }),
    code: { schema },
  };
}

/** Turns one call of the builder into a node, refusing bad arguments at that call. */
export class Drafter extends Settings {
  readonly #name: string;
  #given: Given;

  constructor(workflow: string, name: string, given: Given = {}) {
    super(`"${String(name)}" in the workflow "${workflow}"`);
    this.#name = this.name(name, "a node's name");
    this.#given = given;
  }

  step(run: OfScope): NodeDraft {
    const { output, tool } = this.#accept([...COMMON, "output", "tool"]);
    return this.#node(() => ({ kind: "step", tool }), {
      run: this.function(run, "the step"),
      schema: this.schema(output, "output"),
    });
  }

  route(choose: OfScope, branches: object): NodeDraft {
    const { input, budget } = this.#accept([...PARENT, "input"]);
    const leads = this.#labelled(branches).map(([label, to]) => ({
      label,
      lead: this.#lead(label, to, "scope"),
    }));
    if (leads.length === 0) this.refuse("a route needs at least one branch.");
    const limits = this.budget(budget);
    return this.#node(
      (place) => ({
        kind: "route",
        branches: leads.map(({ label, lead }) => ({ label, target: lead(place) })),
        budget: limits,
      }),
      { choose: this.function(choose, "the router"), input },
    );
  }

  child(workflow: unknown): NodeDraft {
    const { input, budget } = this.#accept([...PARENT, "input"]);
    if (!isWorkflow(workflow)) this.refuse("a child must be a workflow. Does it end with .done()?");
    const rest = { prepares: input !== undefined, budget: this.budget(budget) };
    return this.#node((place) => ({ kind: "child", flow: place(definitionOf(workflow).draft), ...rest }), {
      input,
    });
  }

  parallel(branches: object): NodeDraft {
    const { input } = this.#accept([...FAN, "input"]);
    const flows = this.#labelled(branches).map(([label, body]) => ({
      label,
      flow: this.#flow(label, body, "scope"),
    }));
    const rest = { prepares: input !== undefined, ...this.#fan(UNLIMITED) };
    return this.#node(
      (place) => ({
        kind: "parallel",
        branches: flows.map(({ label, flow }) => ({ label, flow: place(flow) })),
        ...rest,
      }),
      { input },
    );
  }

  map(items: OfScope, body: unknown): NodeDraft {
    this.#accept(FAN);
    const flow = this.#flow(this.#name, body, "value");
    const rest = this.#fan(16);
    return this.#node((place) => ({ kind: "map", flow: place(flow), prepares: true, ...rest }), {
      input: this.function(items, "the list"),
    });
  }

  loop(start: OfScope, body: unknown): NodeDraft {
    const { until, max, budget } = this.#accept([...PARENT, "until", "max"]);
    const flow = this.#flow(this.#name, body, "value");
    const rest = { max: this.count(max, "a loop's allowance, max,"), budget: this.budget(budget) };
    return this.#node((place) => ({ kind: "loop", flow: place(flow), prepares: true, ...rest }), {
      input: this.function(start, "the starting value"),
      until: this.function(until, "until"),
    });
  }

  resolve(): NodeDraft {
    const { of, by } = this.#accept([...COMMON, "of", "by"]);
    const subject = this.name(of, "of");
    const settle = this.function(by, "by");
    const run: OfScope = (scope, context) =>
      resolveClaims(
        scope[subject] as Joined<unknown>,
        (conflict) => settle(conflict, scope, context) as undefined,
      );
    return this.#node(() => ({ kind: "step", of: subject }), { run });
  }

  validate(): NodeDraft {
    const { of, check, rework, onInvalid } = this.#accept([...COMMON, "of", "check", "rework", "onInvalid"]);
    if (rework !== undefined) {
      this.only(rework, ["to", "max"], "the rework settings");
      if (onInvalid)
        this.refuse("give rework or onInvalid, not both. onExhausted takes over when rework runs out.");
      this.#given = { ...this.#given, onInvalid: { goto: rework.to, max: rework.max } };
    }
    const subject = this.name(of, "of");
    const bySchema =
      (schema: Schema): OfValue =>
      async (value) => {
        const result = await inspect(schema, value);
        return "issues" in result ? result.issues : true;
      };
    return this.#node(() => ({ kind: "validate", of: subject }), {
      check: isSchema(check) ? bySchema(check) : this.function(check, "check"),
    });
  }

  review(): NodeDraft {
    const { of, role, expires, edit, preview, onDeny } = this.#accept([
      "of",
      "role",
      "expires",
      "edit",
      "preview",
      "onDeny",
      "onTimeout",
      "onExhausted",
    ]);
    if (onDeny === "end" || onDeny === "pause") this.#given = { ...this.#given, onDeny: undefined };
    const rest = { of: this.name(of, "of"), role, expiresMs: this.duration(expires, "expires") };
    return this.#node(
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
    } = this.#accept([...COMMON, "onDeny", "of", "requires", "sendWithin", "tool"]);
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
    this.#given = { ...this.#given, retry, timeout };
    const rest = {
      of: this.name(of, "of"),
      requires: [...new Set<string>(requires)],
      looksUp: effect.lookup !== undefined,
      sendWithinMs: this.duration(sendWithin, "sendWithin") ?? 10_000,
    };
    return this.#node(() => ({ kind: "effect", tool, ...rest }), { effect });
  }

  wait(things: object): NodeDraft {
    const { for: mode = "first", within } = this.#accept([
      "for",
      "within",
      "onTimeout",
      "onError",
      "onExhausted",
    ]);
    if (mode !== "first" && mode !== "all") this.refuse('for must be "first" or "all".');
    const { body, code } = waitOf(this.#labelled(things), this);
    const withinMs = this.duration(within, "within");
    return this.#node(() => ({ kind: "wait", for: mode, ...body, withinMs }), code);
  }

  done(run: OfScope, schema?: Schema): NodeDraft {
    const { evidence, retry } = this.#accept(["evidence", "retry", "timeout", "idleTimeout"]);
    const check =
      evidence === undefined || evidence === "caller" ? undefined : this.function(evidence, "evidence");
    // What was just written may take a moment to show, so an acceptance check gets three tries.
    this.#given = { ...this.#given, retry: retry ?? (check && 3) };
    const who = check ? "own" : evidence && "caller";
    return this.#node(() => ({ kind: "done", evidence: who }), {
      run: this.function(run, "done's output"),
      schema,
      check,
    });
  }

  #accept(known: string[]): Given {
    this.only(this.#given, known);
    if (this.#given.input !== undefined) this.function(this.#given.input, "input");
    return this.#given;
  }

  #labelled(branches: object): [string, unknown][] {
    if (typeof branches !== "object" || branches === null || Array.isArray(branches)) {
      this.refuse("the branches must be an object, with a label for each.");
    }
    return Object.entries(branches).map(([label, body]) => [this.name(label, "a branch's label"), body]);
  }

  #attempts(): { plan: Pick<PlanNode, "retry" | "timeoutMs" | "idleMs">; code: NodeCode } {
    const { retry, timeout, idleTimeout } = this.#given;
    const plan = {
      retry: this.retry(retry),
      timeoutMs: this.duration(timeout, "timeout"),
      idleMs: this.duration(idleTimeout, "idleTimeout"),
    };
    return { plan, code: { retryWhen: typeof retry === "object" ? retry.when : undefined } };
  }

  /** A function becomes a flow of one task, under its node's retries and timeout. */
  #flow(label: string, body: unknown, reads: "scope" | "value"): FlowDraft {
    if (isWorkflow(body)) return definitionOf(body).draft;
    if (typeof body !== "function")
      this.refuse(`"${label}" must be a function, or a workflow that ends with .done().`);
    const inline: OfValue =
      reads === "value" ? (body as OfValue) : (_input, scope, context) => body(scope, context);
    const { plan, code } = this.#attempts();
    const done: NodeDraft = {
      compile: () => ({ kind: "done", name: "done", ...plan }),
      code: { ...code, inline },
    };
    return { name: label, inline: true, nodes: [inputDraft(), done] };
  }

  #lead(label: string, to: unknown, reads: "scope" | "value"): Lead {
    if (typeof to === "object" && to !== null && "goto" in to) {
      const { goto, max } = to as options.Back;
      const jump = {
        to: this.name(goto, "a route's target"),
        max: max === undefined ? max : this.count(max, "max", 0),
      };
      return () => jump;
    }
    const flow = this.#flow(label, to, reads);
    return (place) => ({ flow: place(flow) });
  }

  #fan(
    defaultConcurrency: number,
  ): Omit<Body<Extract<PlanNode, { kind: "map" }>>, "kind" | "flow" | "prepares"> {
    const { join = "all", within, losers = "cancel", concurrency = defaultConcurrency, budget } = this.#given;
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

  #node(body: (place: Place) => Body, code: NodeCode): NodeDraft {
    const attempts = this.#attempts();
    const leads: [Trouble, Lead][] = [];
    for (const [option, trouble] of Object.entries(ROUTES)) {
      const to = this.#given[option as keyof typeof ROUTES];
      if (to !== undefined) leads.push([trouble, this.#lead(option, to, "value")]);
    }
    const compile = (place: Place): PlanNode => {
      const on =
        leads.length > 0
          ? Object.fromEntries(leads.map(([trouble, lead]) => [trouble, lead(place)]))
          : undefined;
      return { name: this.#name, ...body(place), ...attempts.plan, on };
    };
    return { compile, code: { ...attempts.code, ...code } };
  }
}
