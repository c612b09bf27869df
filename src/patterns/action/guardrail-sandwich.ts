import { z } from "zod";
import {
  type Duration,
  issuesIn,
  isWorkflow,
  type ModelChoice,
  type RunError,
  Settings,
  type Verdict,
  type Workflow,
  workflow,
} from "../../index.ts";
import { designOf, GATE_OPTIONS, type Gated, type GateOptions } from "../governance/gate/design.ts";
import { gate } from "../governance/gate/gate.ts";
import type { Finding, Layer, Passage } from "../governance/gate/layer.ts";
import { instructionsOf } from "../instructions.ts";
import { judgement, type Rule } from "../judgement.ts";
import { labelled } from "../labels.ts";

const PATTERN = "guardrail-sandwich";

/** A function or a workflow that gives a verdict, or a policy in words for a model, the runtime's unless set. */
export type Guardrail<Subject> =
  Rule<Subject, Verdict> | Workflow<Subject, Verdict> | { policy: string; model?: ModelChoice };

export interface GuardrailSandwichOptions<Payload, Value> extends GateOptions<Payload, Value> {
  /** In order. The first that fails, crashes or times out is a veto, and the gate ends `denied`. */
  before?: Readonly<Record<string, Guardrail<NoInfer<Payload>>>>;
  /** In order. After the first that fails, crashes or times out, `undo` runs and the gate ends `failed`. */
  after?: Readonly<
    Record<string, Guardrail<{ payload: NoInfer<Payload>; value: NoInfer<Value> | undefined }>>
  >;
  /** For each check; a minute unless set. */
  checkTimeout?: Duration;
}

const Ruling = z.object({ complies: z.boolean(), reason: z.string() });

/** A check as a workflow that always ends with a finding. `subjectOf` takes what it checks from the input. */
function checking(
  settings: Settings,
  [label, check]: [string, Guardrail<unknown>],
  timeout: Duration,
  subjectOf: (input: never) => unknown,
): Workflow<unknown, Finding> {
  const byModel = typeof check !== "function" && !isWorkflow(check);
  if (byModel) {
    settings.only(check, ["policy", "model"], `the parts of the check "${label}"`);
    if (typeof check.policy !== "string" || check.policy.trim() === "")
      settings.refuse(`the check "${label}" needs a policy, in words.`);
  }
  const judge: Workflow<unknown> = byModel
    ? judgement(label, check.model, {
        instructions: instructionsOf(
          `Say whether the subject complies with this policy, and why.\n${check.policy}`,
        ),
        prompt: (subject) => JSON.stringify({ subject }),
        output: Ruling,
      })
    : judgement(label, check as Rule<unknown, Verdict>, { instructions: "" });
  const issuesOf = (said: unknown): string[] => {
    if (!byModel) return issuesIn(said, `The check "${label}"`).map(({ message }) => message);
    const { complies, reason } = said as z.infer<typeof Ruling>;
    return complies ? [] : [reason];
  };
  const checked = workflow<unknown>(`${label}-check`)
    .child("said", judge, { input: ({ input }) => subjectOf(input as never) })
    .done(({ said }) => issuesOf(said));
  const crashed = ({ message }: RunError): string[] => [`The check "${label}" did not finish: ${message}`];
  return workflow<unknown>(label, { pattern: PATTERN })
    .child("issues", checked, {
      budget: { time: timeout },
      onError: crashed,
      onDeny: crashed,
      onExhausted: crashed,
    })
    .done(({ issues }): Finding => {
      if (issues.length > 0) return { verdict: "deny", reason: issues.join("; ") };
      return { verdict: "allow", reason: "It passed." };
    });
}

/** Puts an action between checks: those before it can veto it, and those after it can have it undone. */
export function guardrailSandwich<Payload, Value>(
  name: string,
  options: GuardrailSandwichOptions<Payload, Value>,
): Gated<Payload, Value> {
  const settings = new Settings(`The guardrails "${String(name)}"`);
  settings.only(options, [...GATE_OPTIONS, "before", "after", "checkTimeout"]);
  const { before, after, checkTimeout = "1m" } = options as GuardrailSandwichOptions<unknown, unknown>;
  if (!before && !after) settings.refuse("it needs checks before the action, or after it.");
  settings.duration(checkTimeout, "checkTimeout");
  const vetoes = (before ? labelled(settings, before, "before") : []).map(
    (check): Layer => ({
      name: `${name}-${check[0]}`,
      examine: checking(settings, check, checkTimeout, (payload) => payload),
      recheck: checking(settings, check, checkTimeout, ({ payload }: Passage) => payload),
    }),
  );
  const proofs = (after ? labelled(settings, after as Record<string, Guardrail<unknown>>, "after") : []).map(
    (check): Layer => ({
      name: `${name}-${check[0]}`,
      verify: checking(settings, check, checkTimeout, ({ payload, value }: Passage) => ({ payload, value })),
    }),
  );
  return gate(name, PATTERN, settings, designOf(settings, options, [...vetoes, ...proofs]));
}
