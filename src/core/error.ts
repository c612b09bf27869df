export type ErrorCode =
  | "invalid_workflow"
  | "invalid_input"
  | "invalid_output"
  | "invalid_option"
  | "unstorable"
  | "key_conflict"
  | "not_found"
  | "pruned"
  | "not_open"
  | "already_answered"
  | "digest_mismatch"
  | "not_editable"
  | "not_migratable"
  | "plan_refused"
  | "undo_failed"
  | "workflow_missing"
  | "budget_exhausted"
  | "timeout"
  | "cancelled"
  | "skipped"
  | "unauthorized"
  | "not_sent"
  | "invalid"
  | "evidence_failed"
  | "model_unavailable"
  | "output_limit"
  | "context_overflow"
  | "repairs_exhausted"
  | "tool_unavailable"
  | "sandbox_unavailable"
  | "index_mismatch"
  | "thread_busy"
  | "rate_limited"
  | "database_corrupt"
  | "database_foreign"
  | "database_newer"
  | "database_busy"
  | "database_unavailable"
  | "disk_full"
  | "bucket_unavailable"
  | "host_unavailable"
  | "unauthenticated"
  | "forbidden"
  | "too_large"
  | "server_unavailable"
  | "server_error"
  | "runtime_closed";

const BRAND = Symbol.for("keelson.error");

/** The one error that Keelson throws. `code` is stable; the message names the cause and the remedy. */
export class KeelsonError extends Error {
  override readonly name = "KeelsonError";
  readonly code: ErrorCode;
  /** Facts for programs, such as a plan's `problems` or the stored `answer`. */
  declare readonly details?: Readonly<Record<string, unknown>>;

  constructor(
    code: ErrorCode,
    message: string,
    options: { cause?: unknown; details?: Record<string, unknown> } = {},
  ) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    if (options.details) this.details = options.details;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Holds across copies of the package too. */
  static override [Symbol.hasInstance](value: unknown): value is KeelsonError {
    return typeof value === "object" && value !== null && BRAND in value;
  }
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  try {
    const message =
      typeof thrown === "object" && thrown !== null && "message" in thrown ? thrown.message : thrown;
    return typeof message === "object" ? JSON.stringify(message) : String(message);
  } catch {
    return "An unprintable value was thrown.";
  }
}
