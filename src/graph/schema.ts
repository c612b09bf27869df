import type { StandardSchemaV1 } from "@standard-schema/spec";
import { KeelsonError } from "../core/error.ts";

/** Any Standard Schema: Zod, Valibot, ArkType and others. */
export type Schema<Input = unknown, Output = Input> = StandardSchemaV1<Input, Output>;

/** One thing that a check found wrong. It may carry more fields. */
export interface Issue {
  message: string;
  path?: string;
}

export function isSchema(value: unknown): value is Schema {
  return (typeof value === "object" || typeof value === "function") && value !== null && "~standard" in value;
}

export async function inspect(
  schema: Schema,
  value: unknown,
): Promise<{ value: unknown } | { issues: Issue[] }> {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return { value: result.value };
  return {
    issues: result.issues.map(({ message, path }) => {
      const keys = Array.from(path ?? [], (step) => String(typeof step === "object" ? step.key : step));
      return keys.length > 0 ? { message, path: keys.join(".") } : { message };
    }),
  };
}

/** A schema that refuses what this one does, and gives back the rest unchanged. */
export function onlyChecking(schema: Schema): Schema {
  const validate: Schema["~standard"]["validate"] = async (value) => {
    const result = await schema["~standard"].validate(value);
    return result.issues ? result : { value };
  };
  return { "~standard": { ...schema["~standard"], validate } };
}

const ISSUES_SPELLED = 5;

export function spellIssues(issues: readonly Issue[]): string {
  const lines = issues
    .slice(0, ISSUES_SPELLED)
    .map(({ message, path }) => (path ? `${path}: ${message}` : message));
  if (issues.length > ISSUES_SPELLED) lines.push(`and ${issues.length - ISSUES_SPELLED} more`);
  return lines.join("; ");
}

/** The value as the schema gives it back, or an error that lists what is wrong with `what`. */
export async function parse(
  schema: Schema | undefined,
  value: unknown,
  code: "invalid_input" | "invalid_output",
  what: string,
): Promise<unknown> {
  const result = schema ? await inspect(schema, value) : { value };
  if ("value" in result) return result.value;
  throw new KeelsonError(code, `${what} is not valid: ${spellIssues(result.issues)}`, { details: result });
}
