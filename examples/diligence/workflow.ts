// Due diligence: a partner, associates and clause readers go through a folder of contracts.
import { readFile } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { type Artifact, type Context, digestOf, effect, invariantsOf, Rejected, workflow } from "keelson";
import { listFolder, writeWhole } from "keelson/documents";
import {
  approvalGate,
  contextTriage,
  hierarchicalDelegation,
  progressTracking,
  type RagResult,
  ragPipeline,
  relevantByKeywords,
} from "keelson/patterns";
import type { ExploreOptions } from "keelson/testing";
import { z } from "zod";
import { CLAUSE_TYPES, CLAUSES, type ClauseType } from "./clauses.ts";
import { type Assignment, type Reading, reading } from "./readers.ts";
import { csvOf, htmlOf, type Review, summaryOf } from "./report.ts";

const Path = z
  .string()
  .min(1)
  .transform((path) => resolve(path));
const Request = z
  .strictObject({
    folder: Path,
    reportTo: Path,
    playbook: Path.default(join(import.meta.dirname, "playbook")),
  })
  .refine(({ folder, reportTo }) => !`${reportTo}${sep}`.startsWith(join(folder, sep)), {
    path: ["reportTo"],
    error: "must be outside the folder of contracts, or the report would be read as one",
  });

type Topic = { type: ClauseType; playbook: string };
const indexOf = (playbook: string): string => `playbook-${digestOf(playbook).slice(-16)}`;

const consulting = ragPipeline<Topic>("playbook", {
  index: ({ playbook }) => indexOf(playbook),
  question: ({ type }) => type,
  limit: 2,
});

const briefing = contextTriage<Topic & { advice: RagResult }>("brief", {
  tokens: 1500,
  query: ({ type }) => type,
  relevant: relevantByKeywords,
  sources: ({ type, advice }) => [
    { name: "clause", priority: "P0", text: `${type}. ${CLAUSES[type].question}` },
    ...advice.chunks.map(({ id, heading = "", text }) => ({
      name: `playbook ${id}`,
      priority: "P1" as const,
      text: `${heading} ${text}`,
    })),
  ],
});

const preparing = workflow<Topic>("prepare")
  .child("advice", consulting)
  .child("brief", briefing.workflow, { input: ({ input, advice }) => ({ ...input, advice }) })
  .done(({ input: { type }, advice, brief }) => ({
    type,
    text: advice.answer,
    source: advice.citations[0]?.source,
    brief: brief.body,
  }));

const partner = hierarchicalDelegation<Assignment, Reading>("partner", {
  id: ({ file }) => file,
  levels: [{ name: "associate", size: 10, concurrency: 2 }],
  worker: { by: reading, concurrency: 2, budget: { time: "20m" } },
  maxGaps: Infinity,
});

const BOX_SIZE = 50;
type Box = Omit<Assignment, "file"> & { files: string[] };

// The list outlives the run, so a new run on an unchanged folder begins at the first box that is not finished.
const boxes = progressTracking("boxes", {
  list: ({ list }: Box & { list: string }) => list,
  plan: ({ folder, briefs, files }): Box[] => {
    const size = Math.max(BOX_SIZE, Math.ceil(files.length / 50));
    return Array.from({ length: Math.ceil(files.length / size) }, (_, box) => ({
      folder,
      briefs,
      files: files.slice(box * size, (box + 1) * size),
    }));
  },
  work: workflow<{ item: Box }>("box")
    .child("report", partner, {
      input: ({ input: { item } }) =>
        item.files.map((file) => ({ folder: item.folder, file, briefs: item.briefs })),
    })
    .done(({ report }) => report),
  budget: { time: "8h" },
});

interface Delivery {
  summary: string;
  files: { path: string; content: Artifact }[];
}

const signOff = approvalGate<Delivery, void>("sign-off", {
  mode: "ask-always",
  approvers: {
    role: "partner",
    preview: ({ summary, files }) =>
      `${summary}\nTo be written, in place of any that are there:\n${files.map(({ path }) => path).join("\n")}`,
  },
  action: effect({
    send: async ({ files }: Delivery, context) => {
      for (const [index, { path, content }] of files.entries())
        await writeWhole(path, await context.read(content)).catch((error: Error) => {
          throw index === 0 ? new Rejected(error.message) : error;
        });
    },
    idempotent: true,
  }),
  evidence: async ({ payload: { files } }, context) => {
    for (const { path, content } of files)
      if (!(await readFile(path)).equals(await context.read(content))) return [`${path} is not the report.`];
    return true;
  },
});

async function deliveryOf(review: Review, reportTo: string, { store }: Context): Promise<Delivery> {
  const files = [
    { path: join(reportTo, "report.html"), content: await store(htmlOf(review)) },
    { path: join(reportTo, "report.csv"), content: await store(csvOf(review)) },
  ];
  return { summary: summaryOf(review), files };
}

const diligence = workflow("diligence", { input: Request })
  .step("listed", async ({ input }, context) => {
    const { files, skipped } = await listFolder(input.folder);
    if (files.length === 0) throw new Error(`${input.folder} holds no files.`);
    const { unread } = await context.index(indexOf(input.playbook)).sync({ folder: input.playbook });
    return {
      list: digestOf([input, files, context.model?.modelId]),
      files: files.map(({ file }) => file),
      skipped: [
        ...skipped,
        ...unread.map(({ file, reason }) => ({ file: `the playbook's ${file}`, reason })),
      ],
    };
  })
  .map("topics", ({ input: { playbook } }) => CLAUSE_TYPES.map((type) => ({ type, playbook })), preparing)
  .step("job", ({ input: { folder }, listed: { list, files }, topics }, { model }) => ({
    list,
    folder,
    files,
    briefs: model && Object.fromEntries(topics.results.map(({ type, brief }) => [type, brief])),
  }))
  .child("worked", boxes.run, { input: ({ job }) => job })
  .step("review", async ({ listed, topics, worked }, context): Promise<Review> => {
    await boxes.clear(context, listed.list);
    const reports = worked.flatMap(({ result }) => result ?? []);
    return {
      method: context.model
        ? `Read by rules and the model ${context.model.modelId}.`
        : "No model was used: rules and retrieval alone.",
      contracts: reports.flatMap(({ covered }) => covered.map(({ id, result }) => ({ file: id, ...result }))),
      uncovered: [
        ...listed.skipped,
        ...reports.flatMap(({ gaps }) => gaps.map(({ id, reason }) => ({ file: id, reason }))),
      ],
      guidance: [...topics.results],
    };
  })
  .step("delivery", ({ input, review }, context) => deliveryOf(review, input.reportTo, context))
  .child("signed", signOff, { input: ({ delivery }) => delivery })
  .done(({ delivery, signed }) => ({
    summary: delivery.summary,
    files: delivery.files.map(({ path }) => path),
    approvedBy: signed.approvedBy,
  }));

export default diligence;

export const invariants = invariantsOf(diligence, ({ always, finished }) => ({
  "each file is read or reported": always(
    finished("review"),
    ({ contracts, uncovered }, { listed }) =>
      !!listed && contracts.length + uncovered.length === listed.files.length + listed.skipped.length,
  ),
  "each quotation was found in its contract": always(finished("review"), ({ contracts }) =>
    contracts.every(({ findings }) =>
      findings.every(({ passages }) => passages.every(({ place }) => place !== undefined)),
    ),
  ),
}));

const sample = join(import.meta.dirname, "sample");
export const exploration: ExploreOptions = {
  inputs: [{ folder: sample, reportTo: "report" }],
  standIns: { listed: [{ list: "sample", files: ["supply.txt"], skipped: [] }] },
  madeInputs: 0,
  bound: 1,
  samples: 5,
};
