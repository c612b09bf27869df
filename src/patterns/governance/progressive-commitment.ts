import { z } from "zod";
import {
  type Context,
  digestOf,
  KeelsonError,
  type OpenBuilder,
  type Pass,
  Settings,
  type Workflow,
  workflow,
} from "../../index.ts";
import { holdsEffect } from "../effects.ts";
import { instructionsOf } from "../instructions.ts";
import { type Judge, judgement } from "../judgement.ts";
import {
  type CommitmentBar,
  type CommitmentRecord,
  type CommitmentStage,
  Commitments,
  STAGES,
  shortfallsOf,
} from "./commitment-record.ts";
import { designOf, GATE_OPTIONS, type Gated, type GateOptions } from "./gate/design.ts";
import { gate } from "./gate/gate.ts";
import type { Finding, Layer, Passage } from "./gate/layer.ts";
import { type Approvers, checkApprovers, guardsOf, signOff } from "./gate/sign-off.ts";

const PATTERN = "progressive-commitment";

export interface ProgressiveCommitmentOptions<Payload, Value> extends GateOptions<Payload, Value> {
  /** What may be sent unasked at `limited`. The rest goes to a person. */
  within: (payload: NoInfer<Payload>) => boolean;
  /** The real work at `observe` and `shadow`: what the present process does in the same case. */
  baseline?: Judge<NoInfer<Payload>, unknown>;
  /** Runs beside the baseline at `shadow`, and says what the action would do. It is the payload unless set. */
  dryRun?: Judge<NoInfer<Payload>, unknown>;
  /** Compares the two. Unless set, they must be equal. */
  agrees?: Judge<{ proposed: unknown; actual: unknown }, { agreed: boolean }>;
  promoteAfter?: CommitmentBar;
  /** Who answers for single actions, and for promotions. */
  approvers?: Omit<Approvers<unknown>, "preview">;
}

export interface ProgressiveCommitment<Payload, Value> {
  /** The gate. What it does with a payload depends on the stage. */
  readonly act: Gated<Payload, Value>;
  /** If the evidence is enough, asks a person other than `by` to move it up one stage. */
  readonly promote: Workflow<{ by: string; reason?: string }, CommitmentRecord>;
  /** Moves it down one stage, or as far as `to`, at once. */
  readonly incident: Workflow<{ reason: string; to?: CommitmentStage }, CommitmentRecord>;
  /** Adds evidence that comes later, from elsewhere. Run it with a key, so that it counts once. */
  readonly report: Workflow<{ agreed: boolean }, CommitmentRecord>;
  /** Takes a node's context, or a runtime. */
  status(shared: Pick<Context, "memory">): Promise<CommitmentRecord & { shortfalls: string[] }>;
}

type Options = ProgressiveCommitmentOptions<unknown, unknown>;
type Stay = Pick<CommitmentRecord, "stage" | "epoch">;

/** The ways in which an action that was sent turns out wrong. */
const INCIDENTS: unknown[] = ["invalid", "evidence_failed", "undo_failed"];
const Agreement = z.object({ agreed: z.boolean() });
const Words = z.string().trim().min(1);
const COMPARING = instructionsOf(
  "Say whether the proposed action comes to the same as what was actually done.",
);

function verdictAt(stage: CommitmentStage, payload: unknown, { within }: Options): Finding["verdict"] {
  if (stage === "observe" || stage === "shadow") return "withhold";
  return stage === "autonomous" || (stage === "limited" && within(payload) === true) ? "allow" : "ask";
}

/** Does the real work, and beside it gathers evidence, which can fail without harm to it. */
function beside(name: string, settings: Settings, options: Options): Workflow<Passage<Stay>> {
  const start = workflow<Passage<Stay>>(`${name}-beside`, { pattern: PATTERN });
  const count = async (
    { facts }: Passage<Stay>,
    agreed: boolean | undefined,
    context: Context,
  ): Promise<void> => void (await new Commitments(name, context).count(facts.epoch, 1, agreed));
  if (options.baseline === undefined) {
    if (options.dryRun ?? options.agrees) settings.refuse("dryRun and agrees need a baseline.");
    return start.done(({ input }, context) => count(input, undefined, context));
  }
  const { dryRun = (payload) => payload } = options;
  const { agrees = ({ proposed, actual }) => ({ agreed: digestOf(proposed) === digestOf(actual) }) } =
    options;
  const rehearse = judgement("dry-run", dryRun, {
    instructions: instructionsOf("Say what this action would do."),
  });
  if (holdsEffect(rehearse)) settings.refuse("dryRun may hold no effect.");
  const proposed = workflow<Passage<Stay>>("proposed")
    .route(
      "outcome",
      ({ input }) => (input.facts.stage === "shadow" ? "rehearsed" : "as-given"),
      { rehearsed: rehearse, "as-given": ({ input }) => input.payload },
      { input: ({ input }) => input.payload, onError: ({ message }) => ({ dryRunFailed: message }) },
    )
    .done(({ outcome }) => outcome);
  const actual = workflow<Passage<Stay>>("actual")
    .child(
      "baseline",
      judgement("baseline", options.baseline, {
        instructions: instructionsOf("Say what should be done in this case."),
      }),
      {
        input: ({ input }) => input.payload,
      },
    )
    .done(({ baseline }) => baseline);
  return start
    .parallel("both", { proposed, actual })
    .child("compared", judgement("agrees", agrees, { instructions: COMPARING, output: Agreement }), {
      input: ({ both }) => both.results,
      onError: () => ({ agreed: false }),
    })
    .done(({ input, compared }, context) => count(input, compared.agreed, context));
}

function layerOf(
  name: string,
  settings: Settings,
  options: Options,
  approvers: Approvers<unknown>,
): Layer<Stay> {
  return {
    name,
    approvers,
    examine: workflow<unknown>(name, { pattern: PATTERN }).done(async ({ input }, context) => {
      const { stage, epoch } = await new Commitments(name, context).read();
      return {
        verdict: verdictAt(stage, input, options),
        reason: `Its stage is ${stage}.`,
        facts: { stage, epoch },
      };
    }),
    withhold: beside(name, settings, options),
    permit: async ({ payload, passes }, _, context) => {
      const { stage } = await new Commitments(name, context).read();
      const verdict = verdictAt(stage, payload, options);
      const approved = passes.some(({ guard }) => guard === guardsOf(name)[0]);
      return verdict === "allow" || (verdict === "ask" && approved)
        ? undefined
        : `Its stage is now ${stage}.`;
    },
    record: workflow<Passage<Stay>>(`${name}-evidence`, { pattern: PATTERN }).done(
      async ({ input }, context) =>
        void (await new Commitments(name, context).count(input.facts.epoch, 1, !input.edited)),
      { retry: 3 },
    ),
    trouble: async ({ code, message }, { stage, epoch }, context) => {
      const commitments = new Commitments(name, context);
      if (code === "review_denied") await commitments.count(epoch, 0, false);
      // At the stages that do not act, a failure is the baseline's.
      const acted = stage !== "observe" && stage !== "shadow";
      if (acted && INCIDENTS.includes(code)) await commitments.demote(message, context.now());
    },
  };
}

function promotion(
  name: string,
  bar: Required<CommitmentBar>,
  approvers: Approvers<unknown>,
): ProgressiveCommitment<unknown, unknown>["promote"] {
  type Request = { by: string; reason?: string; to: CommitmentStage; evidence: CommitmentRecord };
  const input = z.object({ by: Words, reason: z.string().optional() });
  const earned = workflow(`${name}-promote`, { input, pattern: PATTERN })
    .step("request", async ({ input: asked }, context): Promise<Request> => {
      const evidence = await new Commitments(name, context).read();
      return { ...asked, to: STAGES[STAGES.indexOf(evidence.stage) + 1] ?? "autonomous", evidence };
    })
    .validate("earned", { of: "request", check: ({ evidence }) => shortfallsOf(evidence, bar) })
    .open() as OpenBuilder<z.input<typeof input>>;
  const requesters = ({ request }: { request?: unknown }): string[] => [(request as Request).by];
  return signOff(earned, { name: "promotion", of: "request", approvers, requesters }).done(
    (scope, context) => {
      const { to, evidence, reason = "Promoted." } = scope.request as Request;
      const { by } = scope[guardsOf("promotion")[0]] as Pass;
      const next = (record: CommitmentRecord): CommitmentStage => {
        const [lack] = record.epoch === evidence.epoch ? shortfallsOf(record, bar) : ["Its stay has ended."];
        if (lack === undefined) return to;
        throw new KeelsonError(
          "unauthorized",
          `The evidence for promoting "${name}" no longer holds. ${lack}`,
        );
      };
      return new Commitments(name, context).move(next, { at: context.now(), reason, by });
    },
  );
}

/** Lets an action earn its autonomy by stages: observe, recommend, shadow, limited and autonomous. */
export function progressiveCommitment<Payload, Value>(
  name: string,
  given: ProgressiveCommitmentOptions<Payload, Value>,
): ProgressiveCommitment<Payload, Value> {
  const settings = new Settings(`The commitment "${String(name)}"`);
  settings.only(given, [
    ...GATE_OPTIONS,
    "within",
    "baseline",
    "dryRun",
    "agrees",
    "promoteAfter",
    "approvers",
  ]);
  const options = given as Options;
  settings.function(options.within, "within");
  settings.only(options.promoteAfter ?? {}, ["trials", "agreement"], "the settings of promoteAfter");
  const { trials = 20, agreement = 0.95 } = options.promoteAfter ?? {};
  if (!(agreement > 0 && agreement <= 1))
    settings.refuse("promoteAfter.agreement must be above 0, and at most 1.");
  const bar = { trials: settings.count(trials, "promoteAfter.trials"), agreement };
  const approvers = checkApprovers(settings, options.approvers);
  const design = designOf(settings, options, [layerOf(name, settings, options, approvers) as Layer]);
  if (!design.action) settings.refuse("it needs an action.");
  const Incident = z.object({ reason: Words, to: z.enum(STAGES).optional() });
  return {
    act: gate(name, PATTERN, settings, design),
    promote: promotion(name, bar, approvers),
    incident: workflow(`${name}-incident`, { input: Incident, pattern: PATTERN }).done(({ input }, context) =>
      new Commitments(name, context).demote(input.reason, context.now(), input.to),
    ),
    report: workflow(`${name}-report`, { input: Agreement, pattern: PATTERN }).done(({ input }, context) =>
      new Commitments(name, context).count(undefined, 0, input.agreed),
    ),
    status: async (shared) => {
      const record = await new Commitments(name, shared).read();
      return { ...record, shortfalls: shortfallsOf(record, bar) };
    },
  };
}
