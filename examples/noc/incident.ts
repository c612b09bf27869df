// One incident: within five minutes it is mended, noted, or with a person.
import { invariantsOf, type RunError, workflow } from "keelson";
import { approvalGate, toolDispatch } from "keelson/patterns";
import type { ExploreOptions } from "keelson/testing";
import type { Rating } from "./alerts.ts";
import { FAULT_NAMES, FAULTS, type Order, remedies } from "./devices.ts";
import { diagnosis, Incident, type Plan } from "./diagnosis.ts";

type Verdict = Plan & { priority: Rating["priority"]; runbook: string | null; method: string };
type Page = Incident & Verdict;

const mending = toolDispatch<Page>("mend", {
  tools: remedies,
  policies: Object.fromEntries(
    FAULT_NAMES.map((each) => [
      FAULTS[each].remedy,
      { unattended: true, maxCalls: 1, when: ({ fault }: Page) => fault === each },
    ]),
  ),
  query: ({ why }) => why,
  choose: ({ input: { devices = "", alert, priority }, tools }) =>
    tools.slice(0, 1).map(({ name }) => ({
      tool: name,
      input: { api: devices, device: alert.device, priority } satisfies Order,
    })),
});

const paging = approvalGate<Page>("on-call", {
  mode: "ask-always",
  approvers: {
    role: "on call",
    preview: ({ priority, alert, why, runbook, method }) =>
      [
        `${priority} on ${alert.device || "no named device"}: ${alert.message}`,
        why,
        runbook ?? "No runbook matches.",
        method,
        "Approve to say that you have it.",
      ].join("\n"),
  },
});

const undiagnosed = ({ message }: RunError): Verdict => ({
  action: "page",
  priority: "P2",
  why: `It was not diagnosed. ${message}`,
  runbook: null,
  method: "",
});

const incident = workflow("incident", { input: Incident })
  .child("verdict", diagnosis, {
    budget: { time: "3m", calls: 6 },
    onError: undiagnosed,
    onExhausted: undiagnosed,
  })
  .route(
    "remedy",
    ({ verdict }) => (verdict.action === "mend" ? "mend" : "leave"),
    { mend: mending, leave: () => undefined },
    {
      input: ({ input, verdict }) => ({ ...input, ...verdict }),
      budget: { time: "2m" },
      onError: ({ message }) => message,
      onExhausted: ({ message }) => message,
    },
  )
  .step("outcome", ({ verdict: { action, priority, why }, remedy }) => {
    if (remedy === undefined) return { status: action === "page" ? "paged" : "noted", why };
    if (typeof remedy !== "string" && remedy.complete) return { status: "mended", why };
    // A P4 can wait for the morning. A P3 that is left degraded cannot.
    const failure = typeof remedy === "string" ? remedy : (remedy.calls[0]?.shown ?? "");
    return { status: priority === "P3" ? "paged" : "deferred", why: `${why} It was not mended. ${failure}` };
  })
  .route(
    "person",
    ({ outcome }) => (outcome.status === "paged" ? "page" : "spare"),
    { page: paging, spare: () => undefined },
    { input: ({ input, verdict, outcome }) => ({ ...input, ...verdict, why: outcome.why }) },
  )
  .done(
    ({ verdict: { priority, method }, outcome, person }) => ({
      ...outcome,
      priority,
      method,
      takenBy: person?.approvedBy[0],
    }),
    {
      // Each remedy's own gate has asked the device whether the fault is gone.
      evidence: ({ status }, { remedy }) =>
        status !== "mended" || (typeof remedy === "object" && remedy.complete),
    },
  );

export default incident;

export const invariants = invariantsOf(incident, ({ always, ended, never }) => ({
  "P1 and P2 go to a person": never(
    ended("done", ({ priority, takenBy }) => priority <= "P2" && takenBy === undefined),
  ),
  "nothing is tried on P1 or P2": always(
    ended("done"),
    ({ priority }, { remedy }) => priority >= "P3" || remedy === undefined,
  ),
}));

const alert = { at: 0, device: "edge-1", level: "error", message: "dns: not responding" } as const;
export const exploration: ExploreOptions<Incident> = {
  inputs: [
    { id: "1", alert, devices: "https://example.invalid" },
    { id: "2", alert: { ...alert, level: "fatal", message: "The fabric is on fire" } },
  ],
  fetch: () => Response.json({ faults: ["service"] }),
  check: ({ landed }) => landed.length <= 1 || ["A remedy ran twice."],
  madeInputs: 10,
  bound: 1,
  samples: 10,
};
