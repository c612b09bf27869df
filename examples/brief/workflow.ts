// A document assistant: answers a question from a folder, in quotations that it has checked.
import { invariantsOf, quorum, workflow } from "keelson";
import { gatherer, type Notes, writer } from "./agents.ts";
import { checkDraft, choosePassages, compose, Draft } from "./draft.ts";
import { byKeyword, byPhrase, byProximity, planQuery, survey } from "./evidence/index.ts";
import { isPublished, locationOf, publish } from "./publish.ts";
import { preview } from "./render.ts";
import { Request } from "./request.ts";

export { exploration } from "./exploration.ts";

const NO_NOTES: Notes = { terms: [], leads: [] };

const gather = workflow<Request>("gather")
  .step("survey", ({ input }, context) => survey(input.folder, context))
  .route("notes", (_, { model }) => (model ? "agent" : "none"), {
    agent: gatherer,
    none: () => ({ output: NO_NOTES }),
  })
  .done(({ input, survey, notes: { output } }) => ({
    survey,
    query: planQuery(input.question, output.terms),
    leads: output.leads,
  }));

const brief = workflow("brief", { input: Request, budget: { tokens: 900_000, calls: 300 } })
  .child("evidence", gather, { budget: { tokens: 200_000, calls: 80, tools: ["search", "read"] } })
  .parallel(
    "found",
    {
      byPhrase: ({ input, evidence }, context) => byPhrase(input.folder, evidence.query, context),
      byKeyword: ({ input, evidence }, context) => byKeyword(input.folder, evidence.query, context),
      byProximity: ({ input, evidence }, context) => byProximity(input.folder, evidence.query, context),
    },
    { join: quorum(2), timeout: "10m" },
  )
  .step("passages", ({ input, evidence, found }) =>
    choosePassages(input.folder, evidence.query, found.results, evidence.leads),
  )
  .route(
    "written",
    ({ passages }, { model }) => (model && passages.quotations.length > 0 ? "agent" : "none"),
    { agent: writer, none: () => undefined },
    {
      input: ({ input, passages }) => ({ question: input.question, passages: passages.quotations }),
      budget: { tokens: 100_000, calls: 20 },
    },
  )
  .step("draft", ({ input, evidence, found, passages, written }, { model }) =>
    compose({
      request: input,
      survey: evidence.survey,
      missing: found.missing,
      passages,
      writing: written?.output,
      model: model?.modelId,
      caveat: evidence.query.caveat,
    }),
  )
  .validate("cited", {
    of: "draft",
    check: (draft, { input }, { signal }) => checkDraft(draft, input.folder, signal),
    rework: { to: "evidence", max: 2 },
  })
  .review("editor", { of: "draft", role: "editor", edit: Draft, preview })
  .effect("published", publish, { of: "draft", requires: ["cited", "editor"] })
  .done(
    ({ draft, published }) => ({
      publishedTo: locationOf(draft, published.key),
      digest: published.digest,
      quotations: draft.quotations.length,
    }),
    {
      evidence: async (output, { draft, published }, { signal }) =>
        (await isPublished(draft, published.key, signal)) || [
          `It cannot be read back from ${output.publishedTo}.`,
        ],
      retry: { attempts: 7, maxDelay: "2s" },
    },
  );

export default brief;

export const invariants = invariantsOf(
  brief,
  ({ always, atMost, confirmed, finished, passed, precedes, sent }) => ({
    "quotations are checked before they are sent": precedes(passed("cited"), sent("published")),
    "it is published once": atMost(1, confirmed("published")),
    "each missing search is named": always(
      finished("draft"),
      (draft, { found }) => draft.notSearched.length === found?.missing.length,
    ),
  }),
);
