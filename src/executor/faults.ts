import { type ErrorCode, KeelsonError, messageOf } from "../core/error.ts";
import type { Fault } from "../core/ref.ts";
import { encode, setField } from "../values/encode.ts";
import type { Blob, Vault } from "../values/vault.ts";

const MAX_TEXT_LENGTH = 16_384;
const MAX_FIELD_LENGTH = 2 ** 20;
const MAX_CAUSES = 8;

/** Trying again cannot mend these. */
const PERMANENT = new Set<ErrorCode>([
  "unstorable",
  "budget_exhausted",
  "skipped",
  "unauthorized",
  "invalid_input",
  "invalid_option",
  "output_limit",
  "context_overflow",
  "repairs_exhausted",
]);

function fieldOf(thrown: unknown, key: string): unknown {
  try {
    return Reflect.get(Object(thrown), key);
  } catch {
    return undefined;
  }
}

function nameOf(thrown: unknown): string {
  const name = fieldOf(thrown, "name");
  return typeof name === "string" ? name : "Error";
}

function plainError(error: unknown, depth: number): unknown {
  if (!(error instanceof Error)) return storable(error);
  return {
    name: nameOf(error),
    message: messageOf(error),
    ...(depth < MAX_CAUSES ? ownFields(error, depth + 1) : {}),
  };
}

/** An error must be recorded whatever it carries, so a field that cannot be stored is only described. */
function storable(value: unknown): unknown {
  try {
    return JSON.stringify(encode(value)).length <= MAX_FIELD_LENGTH ? value : "[too large to store]";
  } catch {
    return `[${Object(value).constructor?.name ?? "value"} that cannot be stored]`;
  }
}

function ownFields(thrown: unknown, depth: number): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  if (typeof thrown !== "object" || thrown === null) return fields;
  for (const key of [...Object.keys(thrown), "cause", "errors"]) {
    if (key === "name" || key === "message" || key === "stack" || !Object.hasOwn(thrown, key)) continue;
    const value = fieldOf(thrown, key);
    const many = thrown instanceof AggregateError && key === "errors" && Array.isArray(value);
    setField(fields, key, many ? value.map((error) => plainError(error, depth)) : plainError(value, depth));
  }
  return fields;
}

/** Text of at most `length` characters, which says so if it was cut. */
function within(length: number, text: string): string {
  if (text.length <= length) return text;
  const notice = `… [cut here; it had ${text.length} characters]`;
  return text.slice(0, length - notice.length).replace(/[\ud800-\udbff]$/, "") + notice;
}

/** What is kept of anything thrown. Secrets are taken out of all of it. */
export function faultOf(vault: Vault, thrown: unknown, at: string): { fault: Fault; blobs: Blob[] } {
  const text = (value: string): string => within(MAX_TEXT_LENGTH, vault.secrets.redact(value));
  const message = vault.secrets.redact(messageOf(thrown));
  const fault: Fault = { name: text(nameOf(thrown)), message: within(MAX_TEXT_LENGTH, message), at };
  let fields = ownFields(thrown, 0);
  if (thrown instanceof KeelsonError) {
    fault.code = thrown.code;
    fields = { ...thrown.details, ...("cause" in fields ? { cause: fields.cause } : {}) };
  } else {
    const stack = fieldOf(thrown, "stack");
    if (typeof stack === "string") fault.stack = text(stack);
  }
  // A fault is repeated in each event that passes it up, and its fields are stored once.
  if (message !== fault.message) fields.wholeMessage = within(MAX_FIELD_LENGTH, message);
  if (Object.keys(fields).length === 0) return { fault, blobs: [] };
  const { ref, blobs } = vault.pack(fields, "error", "redact");
  return { fault: { ...fault, detail: ref }, blobs };
}

/** Whether, and when, the thrower says that another attempt could succeed. */
export function retryAdvice(
  thrown: unknown,
  when?: (error: unknown) => boolean,
): { retryable: boolean; retryAfterMs?: number } {
  const ours = thrown instanceof KeelsonError;
  const advice = (key: string): unknown => (ours ? thrown.details?.[key] : fieldOf(thrown, key));
  if (
    (ours && PERMANENT.has(thrown.code)) ||
    advice("retryable") === false ||
    advice("isRetryable") === false
  ) {
    return { retryable: false };
  }
  const wait = advice("retryAfterMs");
  const retryAfterMs = typeof wait === "number" && wait >= 0 && Number.isFinite(wait) ? wait : undefined;
  try {
    return { retryable: when?.(thrown) ?? true, retryAfterMs };
  } catch {
    return { retryable: false };
  }
}

/** A failure of the database is no failure of the node: the attempt is lost, and runs again later. */
export function isStorageFailure(thrown: unknown): boolean {
  return (
    thrown instanceof KeelsonError && (thrown.code === "disk_full" || thrown.code.startsWith("database_"))
  );
}
