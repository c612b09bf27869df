/** Where each route of `ROUTES` is, beneath `/api`. It stands apart so that a client loads no schema. */
export const ADDRESSES = {
  health: "GET /health",
  metrics: "GET /metrics",
  openapi: "GET /openapi.json",
  signIn: "POST /sign-in",
  signOut: "POST /sign-out",
  me: "GET /me",
  workflows: "GET /workflows",
  start: "POST /runs",
  runs: "GET /runs",
  run: "GET /runs/{id}",
  events: "GET /runs/{id}/events",
  graph: "GET /runs/{id}/graph",
  nested: "GET /runs/{id}/nested",
  timeline: "GET /runs/{id}/timeline",
  transcript: "GET /runs/{id}/transcript",
  usage: "GET /runs/{id}/usage",
  receipts: "GET /runs/{id}/receipts",
  artifact: "GET /runs/{id}/artifacts/{digest}",
  signal: "POST /runs/{id}/signal",
  cancel: "POST /runs/{id}/cancel",
  fork: "POST /runs/{id}/fork",
  task: "GET /tasks/{id}",
  inbox: "GET /waiting",
  waiting: "GET /waiting/{id}",
  approve: "POST /waiting/{id}/approve",
  deny: "POST /waiting/{id}/deny",
  revise: "POST /waiting/{id}/revise",
  resolve: "POST /waiting/{id}/resolve",
  raise: "POST /waiting/{id}/raise",
  mailboxes: "GET /mailboxes",
  submit: "POST /mailboxes/{mailbox}/tasks",
} as const;

export type RouteName = keyof typeof ADDRESSES;

export const PARAMETER = /\{(\w+)\}/g;

export interface Address {
  method: "GET" | "POST";
  path: string;
  /** The fields of a request that go in the path. The rest go in the query of a GET, or the body of a POST. */
  parameters: string[];
}

export function addressOf(name: RouteName): Address {
  const [method, path] = ADDRESSES[name].split(" ") as [Address["method"], string];
  return { method, path, parameters: Array.from(path.matchAll(PARAMETER), ([, field = ""]) => field) };
}
