import { z } from "zod";
import { type Context, Settings, type Workflow, workflow } from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { type Judge, judgement } from "../judgement.ts";
import { labelled } from "../labels.ts";
import { designOf, GATE_OPTIONS, type Gated, type GateOptions } from "./gate/design.ts";
import { gate } from "./gate/gate.ts";
import type { Finding, Layer, Passage } from "./gate/layer.ts";
import { type Approvers, checkApprovers, isName } from "./gate/sign-off.ts";

const PATTERN = "approval-gate";
const MODES = ["ask-always", "rules", "graded", "unattended"] as const;
const IMPACTS = ["low", "medium", "high"] as const;

/** How much an action could hurt. */
export interface ActionGrade {
  reversible: boolean;
  impact: (typeof IMPACTS)[number];
}

/** Rules by name. Each says whether it matches. */
export type ApprovalRules<Payload> = Readonly<
  Record<string, (payload: Payload, grade: ActionGrade, context: Context) => boolean | PromiseLike<boolean>>
>;

export interface ApprovalGateOptions<Payload, Value> extends GateOptions<Payload, Value> {
  /** These come first, and hold in every mode. One that throws, or gives anything but `false`, matches. */
  deny?: ApprovalRules<NoInfer<Payload>>;
  /** These call for a person, whatever would allow the action. They match as deny rules do. */
  ask?: ApprovalRules<NoInfer<Payload>>;
  /** These match only by giving `true`. */
  allow?: ApprovalRules<NoInfer<Payload>>;
  /**
   * `rules` unless set. `ask-always` heeds no allow rule. `graded` also allows what is reversible and of low
   * impact. `unattended` denies whatever it would have to ask about.
   */
  mode?: (typeof MODES)[number];
  /** Without one, or if it fails, an action is irreversible and of high impact. `graded` falls back on the runtime's model. */
  grade?: Judge<NoInfer<Payload>, ActionGrade>;
  /** Who asked for the action. Their own approval does not count. */
  requester?: (payload: NoInfer<Payload>) => string;
  approvers?: Approvers<NoInfer<Payload>>;
}

const WORST: ActionGrade = { reversible: false, impact: "high" };
const Grade = z.object({ reversible: z.boolean(), impact: z.enum(IMPACTS) });
const GRADING = instructionsOf(
  "Grade the action that an agent wants to take. It is reversible only if it can be wholly undone. Its impact is " +
    "the harm that it would do if it were a mistake. In doubt, give the graver grade.",
);

type Matcher = (payload: unknown, grade: ActionGrade, context: Context) => Promise<string | undefined>;

/** Finds the first rule that matches. A rule that breaks is taken to have said `inDoubt`. */
function matcher(
  settings: Settings,
  given: ApprovalRules<never> | undefined,
  what: string,
  inDoubt: boolean,
): Matcher {
  const rules = given === undefined ? [] : labelled(settings, given as ApprovalRules<unknown>, what);
  for (const [label, rule] of rules) settings.function(rule, `the ${what} rule "${label}"`);
  return async (payload, grade, context) => {
    for (const [label, rule] of rules) {
      try {
        const said: unknown = await rule(payload, grade, context);
        if (typeof said !== "boolean") throw new Error("It must return true or false.");
        if (said) return `The ${what} rule "${label}" matches.`;
      } catch (error) {
        if (inDoubt)
          return `The ${what} rule "${label}" broke, and so matches. ${Object(error).message ?? error}`;
      }
    }
    return undefined;
  };
}

/** Decides whether an action may run: by deny rules, then allow rules, and then a person. */
export function approvalGate<Payload, Value = undefined>(
  name: string,
  options: ApprovalGateOptions<Payload, Value>,
): Gated<Payload, Value> {
  const settings = new Settings(`The approval gate "${String(name)}"`);
  settings.only(options, [
    ...GATE_OPTIONS,
    "deny",
    "ask",
    "allow",
    "mode",
    "grade",
    "requester",
    "approvers",
  ]);
  const { mode = "rules", grade, requester } = options as ApprovalGateOptions<unknown, Value>;
  if (!MODES.includes(mode)) settings.refuse(`mode must be one of ${MODES.join(", ")}.`);
  if (requester !== undefined) settings.function(requester, "requester");
  const approvers = checkApprovers(settings, options.approvers);
  const denies = matcher(settings, options.deny, "deny", true);
  const asks = matcher(settings, options.ask, "ask", true);
  const allows = matcher(settings, options.allow, "allow", false);

  const decide = async (payload: unknown, facts: ActionGrade, context: Context): Promise<Finding> => {
    const ask = (reason: string): Finding =>
      mode === "unattended"
        ? { verdict: "deny", reason: `${reason} No one is there to ask.` }
        : { verdict: "ask", reason };
    const denied = await denies(payload, facts, context);
    if (denied) return { verdict: "deny", reason: denied };
    if (requester && !isName(requester(payload)))
      return { verdict: "deny", reason: "It names no requester." };
    const asked = mode === "ask-always" ? "It always asks." : await asks(payload, facts, context);
    if (asked) return ask(asked);
    const allowed = await allows(payload, facts, context);
    if (allowed) return { verdict: "allow", reason: allowed };
    if (mode === "graded" && facts.reversible && facts.impact === "low")
      return { verdict: "allow", reason: "It is reversible and of low impact." };
    return ask("No rule allows it.");
  };

  const start = workflow<unknown>(name, { pattern: PATTERN });
  const graded =
    grade === undefined && mode !== "graded"
      ? start.step("grade", () => WORST)
      : start.child("grade", judgement("grader", grade, { instructions: GRADING, output: Grade }), {
          onError: () => WORST,
        });
  const examine: Workflow<unknown, Finding<ActionGrade>> = graded.done(
    async ({ input, grade: facts }, context) => ({
      ...(await decide(input, facts, context)),
      facts,
    }),
  );
  const recheck = workflow<Passage<ActionGrade>>(`${name}-recheck`, { pattern: PATTERN }).done(
    async ({ input }, context): Promise<Finding> => {
      const reason = await denies(input.payload, input.facts, context);
      return reason ? { verdict: "deny", reason } : { verdict: "allow", reason: "No deny rule matches." };
    },
  );
  const layer: Layer<ActionGrade> = {
    name,
    examine,
    requester,
    approvers: mode === "unattended" ? undefined : approvers,
    asksAlways: mode === "ask-always" || (mode === "rules" && !options.allow),
    recheck: options.deny && recheck,
  };
  return gate(name, PATTERN, settings, designOf(settings, options, [layer as Layer]));
}
