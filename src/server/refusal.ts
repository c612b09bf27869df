import type { Problem } from "../api/server-shapes.ts";
import { type ErrorCode, KeelsonError } from "../core/error.ts";

const STATUSES: Partial<Record<ErrorCode, number>> = {
  invalid_input: 400,
  invalid_option: 400,
  unstorable: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  pruned: 410,
  key_conflict: 409,
  not_open: 409,
  already_answered: 409,
  digest_mismatch: 409,
  not_editable: 409,
  not_migratable: 409,
  workflow_missing: 409,
  too_large: 413,
  rate_limited: 429,
  database_busy: 503,
  database_unavailable: 503,
  bucket_unavailable: 503,
  host_unavailable: 503,
  disk_full: 503,
  runtime_closed: 503,
};

const NO_DATABASE = "The server cannot use its database just now. Try again.";
const NO_HOST =
  "The server cannot reach Temporal just now. What you sent may yet be recorded, so look before you try again.";

/** The response for an error. The server's own troubles may name its files and hosts, so only `report` hears them. */
export function refusalOf(error: unknown, report: (error: unknown) => void): Response {
  const ours = error instanceof KeelsonError ? error : undefined;
  const status = (ours && STATUSES[ours.code]) ?? 500;
  let problem: Problem["error"];
  if (ours && status < 500) {
    problem = { code: ours.code, message: ours.message, details: ours.details };
  } else {
    report(error);
    problem =
      ours && status === 503
        ? { code: ours.code, message: ours.code === "host_unavailable" ? NO_HOST : NO_DATABASE }
        : { code: "server_error", message: "The server failed. Its log says why." };
  }
  const headers = new Headers();
  if (status === 401) headers.set("WWW-Authenticate", 'Bearer realm="keelson"');
  if (status === 429 || status === 503) headers.set("Retry-After", "1");
  return Response.json({ error: problem }, { status, headers });
}
