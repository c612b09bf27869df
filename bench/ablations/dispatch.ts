// Dispatch by rule against dispatch by a model.
import { join } from "node:path";
import { z } from "zod";
import { createRuntime, generate, workflow } from "../../dist/index.js";
import { type Findings, interleaved, mean, share, type Terms, timed } from "./figures.ts";

const TEAMS = {
  billing: "payments, invoices and refunds",
  shipping: "deliveries and parcels",
  access: "passwords and signing in",
  repairs: "broken products",
};

/** Invented and model-labelled. Half of each team's use a word of its description, and half do not. */
const REQUESTS = {
  billing: [
    "Please resend the invoice for May.",
    "I was charged twice.",
    "When will my refund arrive?",
    "You took too much from my card.",
    "My payment was declined.",
    "The price on the receipt is wrong.",
  ],
  shipping: [
    "My parcel is late.",
    "The courier never came.",
    "Can I change the delivery address?",
    "Where is my order now?",
    "The delivery went to a neighbour.",
    "It has been in transit for three weeks.",
  ],
  access: [
    "I forgot my password.",
    "My account is locked.",
    "Signing in gives an error.",
    "The login code never arrives.",
    "The password link has expired.",
    "I lost the phone with my authenticator.",
  ],
  repairs: [
    "The kettle is broken.",
    "The screen has a crack.",
    "The lid came broken.",
    "It will not turn on any more.",
    "One product rattles.",
    "The motor smells of smoke.",
  ],
};

/** The rule knows no more than the model is told: the words of each team's description. */
function byRule({ team, text }): string | undefined {
  const stems = (words: string) => words.toLowerCase().match(/[a-z]{5}(?=[a-z]|\b)/g) ?? [];
  const begins = (words: string) => words.split(/\W+/).flatMap((word) => stems(word).slice(0, 1));
  return (
    team ?? Object.keys(TEAMS).find((name) => begins(TEAMS[name]).some((stem) => begins(text).includes(stem)))
  );
}

export async function dispatch({ folder, trials, model }: Terms): Promise<Findings> {
  const runtime = await createRuntime({ db: join(folder, "runs.db"), model });
  const asked = generate("dispatcher", {
    instructions: `Name the team for the request. If it names a team, use that one. Teams:\n${Object.entries(
      TEAMS,
    )
      .map((team) => team.join(": "))
      .join("\n")}`,
    output: z.object({ team: z.enum(Object.keys(TEAMS)) }),
    maxOutputTokens: 256,
    settings: { temperature: 0 },
  });
  const handlers = Object.fromEntries([...Object.keys(TEAMS), "nobody"].map((team) => [team, () => team]));
  const dispatching = (name: string, asks: (request) => boolean) =>
    workflow(name, { budget: { tokens: 5000 } })
      .route("chosen", ({ input }) => (asks(input) ? "model" : "rule"), {
        model: asked,
        rule: ({ input }) => ({ team: byRule(input) }),
      })
      .route("handled", ({ chosen }) => chosen.team ?? "nobody", handlers)
      .done(({ handled }) => handled);
  const flows = {
    rule: dispatching("rule", () => false),
    ...(model && {
      model: dispatching("model", () => true),
      "rule, else model": dispatching("both", (request) => !byRule(request)),
    }),
  };
  const all = REQUESTS.billing.flatMap((_, index) =>
    Object.entries(REQUESTS).map(([team, texts]) => ({ team, text: texts[index] })),
  );
  const rows = {};
  for (const kind of ["tagged", "free text"]) {
    const arms = Object.entries(flows).map(([arm, flow]) => [
      arm,
      async ({ team, text }) => {
        const [{ output, usage }, ms] = await timed(() =>
          runtime.run(flow, kind === "tagged" ? { team, text } : { text }),
        );
        return { accepted: output === team, ms, tokens: usage.tokens };
      },
    ]);
    for (const [arm, results] of await interleaved(all.slice(0, trials), Object.fromEntries(arms)))
      rows[`${kind}, ${arm}`] = {
        accepted: share(results.map(({ accepted }) => accepted)),
        ms: mean(results.map(({ ms }) => ms)),
        tokens: mean(results.map(({ tokens }) => tokens)),
      };
  }
  await runtime.close();
  const basis = `${Math.min(trials, all.length)} invented requests for four teams, with and without a tag that names the team.`;
  return {
    rows,
    basis: `${basis} ${model ? `The model is real: ${model.split("#").at(-1)}.` : "The model's arms need --model."}`,
  };
}
