import { tenantFor } from "../access.ts";
import type { Site } from "../options.ts";
import { graphOf, nestedIn } from "../views/graph.ts";
import { inboxOf } from "../views/inbox.ts";
import { questionOf } from "../views/question.ts";
import { describeRun, describeSummary, usageReportOf } from "../views/run.ts";
import { sharedOutlines } from "../views/shared-outlines.ts";
import { taskDetailOf } from "../views/task.ts";
import { timelineOf } from "../views/timeline.ts";
import { transcriptOf } from "../views/transcript.ts";
import { describeArtifact } from "../wire.ts";
import type { Handlers } from "./handler.ts";

type Reading =
  | "runs"
  | "run"
  | "graph"
  | "nested"
  | "timeline"
  | "transcript"
  | "usage"
  | "receipts"
  | "task"
  | "inbox"
  | "waiting";

/** The routes that show runs. */
export function reading({ runtime }: Site): Handlers<Reading> {
  const outline = sharedOutlines(runtime);
  return {
    async runs({ limit, tenant, ...filter }, { caller }) {
      const found = await runtime.list({ ...filter, tenant: tenantFor(caller, tenant), limit: limit + 1 });
      return {
        runs: found.slice(0, limit).map(describeSummary),
        next: found.length > limit ? found[limit - 1]?.id : undefined,
      };
    },
    run: async ({ id }, { run }) => describeRun(await runtime.show(id), run),
    graph: async ({ id }, { run }) => graphOf(runtime, await outline(run), id),
    nested: async (request, { run }) => nestedIn(await outline(run), request),
    timeline: async (request, { run }) => timelineOf(runtime, await outline(run), request),
    transcript: async (request, { run }) => transcriptOf(runtime, await outline(run), request),
    usage: async ({ id }, { run }) => usageReportOf(await outline(run), id),
    task: async ({ id }, { run }) => taskDetailOf(runtime, await outline(run), id),
    async receipts({ id }) {
      const task = await runtime.task(id);
      const attempts = task.attempts.map((attempt) => ({
        ...attempt,
        artifacts: Object.fromEntries(
          Object.entries(attempt.artifacts).map(([name, each]) => [name, describeArtifact(each)]),
        ),
      }));
      return { ...task, attempts };
    },
    inbox: (request, { caller }) => inboxOf(runtime, caller, request),
    waiting: ({ id }, { caller, run }) => questionOf(runtime, caller, run, id),
  };
}
