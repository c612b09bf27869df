import type { Schema } from "../../graph/schema.ts";
import { digestOf } from "../../values/digest.ts";

// A schema may change what it is given, and its result cannot go through it again. So a reviewer edits the
// arguments as a model writes them, and what the schema made of them stands beside them, under one digest.

const PARSED = "$parsed";

/** The arguments of a payload, as a model writes them. */
export function writtenIn(payload: unknown): Record<string, unknown> {
  const { [PARSED]: _, ...written } = Object(payload);
  return written;
}

/** What a tool is given of a payload. */
export function parsedIn(payload: unknown): unknown {
  return Object.hasOwn(Object(payload), PARSED) ? Object(payload)[PARSED] : payload;
}

/** What is reviewed of a call. Whoever wrote its arguments has no say in what stands beside them. */
export function payloadOf(written: unknown, parsed: unknown): unknown {
  const plain = writtenIn(written);
  return digestOf(plain) === digestOf(parsed) ? plain : { ...plain, [PARSED]: parsed };
}

/** The schema of an edit, which gives the payload of the edited arguments. */
export function editOf(schema: Schema): Schema {
  const validate: Schema["~standard"]["validate"] = async (edit) => {
    if (typeof edit !== "object" || edit === null || Array.isArray(edit))
      return { issues: [{ message: "The arguments must be an object." }] };
    const result = await schema["~standard"].validate(writtenIn(edit));
    return result.issues ? result : { value: payloadOf(edit, result.value) };
  };
  return { "~standard": { version: 1, vendor: "keelson", validate } };
}
