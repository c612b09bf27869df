import { z } from "zod";
import {
  type Context,
  type Effect,
  type Memory,
  type ModelChoice,
  type Workflow,
  workflow,
} from "../../../index.ts";
import { instructionsOf } from "../../instructions.ts";
import { judgement } from "../../judgement.ts";

const PATTERN = "observability-harness";

export interface RunAlert {
  run: string;
  rule: string;
  message: string;
}

/** A condition in words, for a model: the runtime's unless set. */
export interface WordedAlertRule {
  when: string;
  model?: ModelChoice;
}

/** What `alerting` is given: the alerts that code has raised, and a bounded, redacted account for models. */
export interface Sighting {
  run: string;
  alerts: RunAlert[];
  overview?: unknown;
}

const Ruling = z.object({ holds: z.boolean(), reason: z.string() });
/** An alert that was sent is not sent again for this long. */
const QUIET = "30d";

function judging(rule: string, { when, model }: WordedAlertRule): Workflow<Sighting, RunAlert[]> {
  const instructions = instructionsOf(`Say whether this holds for the run, and why.\n${when}`);
  return workflow<Sighting>(rule)
    .child("ruling", judgement(rule, model, { instructions, output: Ruling }), {
      input: ({ input }) => input.overview,
      onError: ({ message }) => ({ holds: true, reason: `The rule broke: ${message}` }),
    })
    .done(({ input: { run }, ruling }) => (ruling.holds ? [{ run, rule, message: ruling.reason }] : []));
}

/** Asks the models, and sends each alert that has not been sent for this run. It gives all the alerts. */
export function alerting(
  name: string,
  worded: readonly [string, WordedAlertRule][],
  notify: Effect<RunAlert> | undefined,
): Workflow<Sighting, RunAlert[]> {
  let flow = workflow<Sighting>(name, { pattern: PATTERN }).open();
  for (const [rule, condition] of worded)
    flow = flow.child(`${rule}-rule` as string, judging(rule, condition)).open();
  const raised = flow.step("alerts", (scope) => [
    ...(scope.input as Sighting).alerts,
    ...worded.flatMap(([rule]) => scope[`${rule}-rule`] as RunAlert[]),
  ]);
  if (!notify) return raised.done(({ alerts }) => alerts);

  const sent = (context: Context): Memory<true> => context.memory(`alerts-${name}`);
  const keyOf = ({ run, rule }: RunAlert): string => `${run}/${rule}`;
  const sending = workflow<RunAlert>(`${name}-notify`)
    .effect("sent", notify, { of: "input" })
    .done(({ input }, context) => sent(context).put(keyOf(input), true, { expires: QUIET }), {
      evidence: "caller",
    });
  return (
    raised
      .step("unsent", async ({ alerts }, context) => {
        const marks = await Promise.all(alerts.map((alert) => sent(context).get(keyOf(alert))));
        return alerts.filter((_, index) => !marks[index]);
      })
      // One alert that cannot be sent must not hold back the others.
      .map("notices", ({ unsent }) => unsent, sending, { join: "partial" })
      .done(({ alerts }) => alerts, {
        evidence: (_, { notices }) => notices.missing.map(({ reason }) => `An alert was not sent: ${reason}`),
      })
  );
}
