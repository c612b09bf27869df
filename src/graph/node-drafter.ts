import type { PlanNode, Target, Trouble } from "../core/plan.ts";
import type * as options from "./options.ts";
import {
  definitionOf,
  type FlowDraft,
  isWorkflow,
  type NodeCode,
  type NodeDraft,
  type OfValue,
  type ScopeView,
} from "./program.ts";
import type { Schema } from "./schema.ts";
import { Settings } from "./settings.ts";
import type { WaitOptions } from "./waits.ts";

/** Every option of every node, as JavaScript callers may pass them. */
export type Given = Partial<
  options.StepOptions<ScopeView, string> &
    Omit<options.ParallelOptions<ScopeView, string, unknown>, "onDeny"> &
    Pick<options.LoopOptions<ScopeView, string, unknown>, "until" | "max"> &
    options.ValidateOptions<ScopeView, string> &
    options.ReviewOptions<ScopeView, string, unknown> &
    Pick<options.EffectOptions<ScopeView, string, string>, "requires" | "sendWithin"> &
    Pick<WaitOptions<ScopeView, string>, "for"> &
    options.DoneOptions<ScopeView, unknown> & {
      of: string;
      check: OfValue | Schema;
      by: OfValue;
      undo: unknown;
    }
>;

export type Place = (flow: FlowDraft) => number;
type Lead = (place: Place) => Target;
export type Body<Node = PlanNode> = Node extends PlanNode ? Omit<Node, "name"> : never;

const ROUTES = {
  onError: "error",
  onTimeout: "timeout",
  onDeny: "denied",
  onExhausted: "exhausted",
  onInvalid: "invalid",
} as const;

export function inputDraft(schema?: Schema): NodeDraft {
  return {
    compile: () => ({ kind: "input", name: "input", checked: schema !== undefined }),
    code: { schema },
  };
}

/** What every kind of node is drafted with: its name, attempts, routes and the flows that it opens. */
export class NodeDrafter extends Settings {
  protected readonly nodeName: string;
  protected given: Given;

  constructor(workflow: string, name: string, given: Given = {}) {
    super(`"${String(name)}" in the workflow "${workflow}"`);
    this.nodeName = this.name(name, "a node's name");
    this.given = given;
  }

  protected accept(known: string[]): Given {
    this.only(this.given, known);
    if (this.given.input !== undefined) this.function(this.given.input, "input");
    return this.given;
  }

  labelled(branches: object, what = "branches"): [string, unknown][] {
    if (typeof branches !== "object" || branches === null || Array.isArray(branches)) {
      this.refuse(`the ${what} must be an object, with a label for each.`);
    }
    return Object.entries(branches).map(([label, body]) => [this.name(label, "a branch's label"), body]);
  }

  #attempts(): { plan: Pick<PlanNode, "retry" | "timeoutMs" | "idleMs">; code: NodeCode } {
    const { retry, timeout, idleTimeout } = this.given;
    const plan = {
      retry: this.retry(retry),
      timeoutMs: this.duration(timeout, "timeout"),
      idleMs: this.duration(idleTimeout, "idleTimeout"),
    };
    return { plan, code: { retryWhen: typeof retry === "object" ? retry.when : undefined } };
  }

  /** A function becomes a flow of one task, under its node's retries and timeout. */
  protected flow(label: string, body: unknown, reads: "scope" | "value"): FlowDraft {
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

  protected lead(label: string, to: unknown, reads: "scope" | "value"): Lead {
    if (typeof to === "object" && to !== null && "goto" in to) {
      const { goto, max } = to as options.Back;
      const jump = {
        to: this.name(goto, "a route's target"),
        max: max === undefined ? max : this.count(max, "max", 0),
      };
      return () => jump;
    }
    const flow = this.flow(label, to, reads);
    return (place) => ({ flow: place(flow) });
  }

  protected node(body: (place: Place) => Body, code: NodeCode, undo?: FlowDraft): NodeDraft {
    const attempts = this.#attempts();
    const leads: [Trouble, Lead][] = [];
    for (const [option, trouble] of Object.entries(ROUTES)) {
      const to = this.given[option as keyof typeof ROUTES];
      if (to !== undefined) leads.push([trouble, this.lead(option, to, "value")]);
    }
    const compile = (place: Place): PlanNode => {
      const on =
        leads.length > 0
          ? Object.fromEntries(leads.map(([trouble, lead]) => [trouble, lead(place)]))
          : undefined;
      return { name: this.nodeName, ...body(place), ...attempts.plan, on, undo: undo && place(undo) };
    };
    return { compile, code: { ...attempts.code, ...code } };
  }
}
