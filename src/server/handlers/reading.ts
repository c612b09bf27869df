import { tenantFor } from "../access.ts";
import type { Site } from "../options.ts";
import { graphOf, nestedIn } from "../views/graph.ts";
import { inboxOf } from "../views/inbox.ts";
import { Outline } from "../views/outline.ts";
import { questionOf } from "../views/question.ts";
import { describeRun, describeSummary, usageReportOf } from "../views/run.ts";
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
  const outline = (id: string): Promise<Outline> => Outline.of(runtime, id);
  return {
    async runs({ limit, tenant, ...filter }, { caller }) {
      const found = await runtime.list({ ...filter, tenant: tenantFor(caller, tenant), limit: limit + 1 });
      return {
        runs: found.slice(0, limit).map(describeSummary),
        next: found.length > limit ? found[limit - 1]?.id : undefined,
      };
    },
    run: async ({ id }, { run }) => describeRun(await runtime.show(id), run),
    graph: async ({ id }) => graphOf(runtime, await outline(id), id),
    nested: async (request) => nestedIn(await outline(request.id), request),
    timeline: async (request) => timelineOf(runtime, await outline(request.id), request),
    transcript: async (request) => transcriptOf(runtime, await outline(request.id), request),
    usage: async ({ id }) => usageReportOf(runtime, await outline(id), id),
    task: async ({ id }) => taskDetailOf(runtime, await outline(id), id),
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
