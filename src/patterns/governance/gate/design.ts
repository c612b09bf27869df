import {
  type Budget,
  type Context,
  type Duration,
  type Effect,
  isWorkflow,
  type Receipt,
  type Retry,
  type Schema,
  type Settings,
  type Undo,
  type Verdict,
  type Workflow,
} from "../../../index.ts";
import type { Layer } from "./layer.ts";

/** What became of an action that no gate denied. */
export interface GateResult<Payload, Value> {
  /** `cleared` if the gate has no action, and `withheld` at a stage of commitment that does not act. */
  status: "sent" | "cleared" | "withheld";
  /** As the last reviewer left it. */
  payload: Payload;
  /** The effect's idempotency key. */
  key?: string;
  /** What the action returned. A person who confirms an unknown effect has none to give. */
  value?: Value;
  approvedBy: string[];
  /** Each gate's reason for letting it by, or for withholding it. */
  reasons: string[];
}

/** A workflow that guards one action. It ends `denied` if any of its gates, or a person, says no. */
export type Gated<Payload, Value> = Workflow<Payload, GateResult<Payload, Value>>;

/** What all gates take. Among gates that nest, each option but `action` may be set on any one. */
export interface GateOptions<Payload, Value> {
  /** An effect, its `send` alone, or another gate. */
  action?: Effect<Payload, Value> | Effect<Payload, Value>["send"] | Gated<Payload, Value>;
  /** Checks the payload. It also lets reviewers edit, and lets an agent have the gate as a tool. */
  input?: Schema<unknown, Payload>;
  /** False keeps reviewers from editing. */
  editable?: boolean;
  /** The acceptance check. With none, and no checks after the action, the calling workflow needs one. */
  evidence?: (result: GateResult<Payload, Value>, context: Context) => Verdict | PromiseLike<Verdict>;
  /** Takes the action back if a check after it fails, or a workflow around the gate later ends other than `done`. */
  undo?: Undo<NoInfer<Payload>, Receipt<NoInfer<Value>>>;
  /** These two are the effect's. */
  retry?: number | Retry;
  timeout?: Duration;
  budget?: Budget;
}

const SHARED = ["input", "editable", "evidence", "undo", "retry", "timeout", "budget"] as const;
export const GATE_OPTIONS = ["action", ...SHARED];

/** Gates that nest, as one: their layers from the outermost in, and the action within. */
export interface Design extends Omit<GateOptions<unknown, unknown>, "action"> {
  layers: readonly Layer[];
  action?: Effect<unknown>;
}

/** By which a gate that is given as an action is taken apart again. */
export const DESIGNS = new WeakMap<object, Design>();

function within(settings: Settings, action: GateOptions<unknown, unknown>["action"]): Design {
  if (action === undefined) return { layers: [] };
  if (isWorkflow(action))
    return (
      DESIGNS.get(action) ??
      settings.refuse(
        "action may be an effect or a gate, but no other workflow, since guards could not bind its effects.",
      )
    );
  const effect = (typeof action === "function" ? { send: action } : action) as Effect<unknown>;
  settings.function(effect?.send, "action, or its send,");
  return { layers: [], action: effect };
}

/** Puts layers around whatever the options give as the action. */
export function designOf<Payload, Value>(
  settings: Settings,
  given: GateOptions<Payload, Value>,
  layers: readonly Layer[],
): Design {
  const options = given as GateOptions<unknown, unknown>;
  const inner = within(settings, options.action);
  const design: Design = { ...inner, layers: [...layers, ...inner.layers] };
  for (const name of SHARED.filter((each) => options[each] !== undefined)) {
    if (inner[name] !== undefined && inner[name] !== options[name])
      settings.refuse(`${name} is set already, by a gate inside it.`);
    Object.assign(design, { [name]: options[name] });
  }
  const names = design.layers.map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice !== undefined) settings.refuse(`two of the gates or checks in it are named "${twice}".`);
  if (typeof (design.editable ?? true) !== "boolean") settings.refuse("editable must be true or false.");
  if (design.evidence !== undefined) settings.function(design.evidence, "evidence");
  if (
    !design.action &&
    (design.evidence || design.undo || design.layers.some(({ verify, reserve }) => verify ?? reserve))
  )
    settings.refuse("it needs an action.");
  return design;
}
