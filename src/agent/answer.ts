import { inspect, type Schema, spellIssues } from "../graph/schema.ts";
import { type JsonSchema, jsonSchemaOf } from "./json-schema.ts";
import { inField, isObjectSchema } from "./models/schema-forms.ts";

const FIELD = "value";
/** What comes before the schema in an agent's instructions. */
export const FORMAT_REQUEST = "Give your final answer as JSON alone, fitting this JSON Schema:\n";

/** An answer's schema, and what a model is told of it. */
export interface AnswerForm {
  schema: Schema;
  told: JsonSchema;
  /** Providers take only an object, so any other answer is asked for as the one field of one. */
  wrapped: boolean;
}

export async function answerFormOf(schema: Schema, what: string): Promise<AnswerForm> {
  const json = await jsonSchemaOf(schema, what);
  const wrapped = !isObjectSchema(json);
  return { schema, wrapped, told: wrapped ? inField(FIELD, json) : json };
}

/** A model that is not held to the format may give the answer bare. */
async function inspectAnswer({ schema, wrapped }: AnswerForm, json: unknown): ReturnType<typeof inspect> {
  if (!wrapped || !Object.hasOwn(Object(json), FIELD)) return inspect(schema, json);
  const inner = await inspect(schema, Object(json)[FIELD]);
  const bare = "issues" in inner ? await inspect(schema, json) : inner;
  return "value" in bare ? bare : inner;
}

/** The answer in a reply's text, or what to tell the model about it. */
export async function readAnswer(
  text: string,
  form: AnswerForm | undefined,
): Promise<{ value: unknown } | { correction: string }> {
  if (!form)
    return text.trim() === "" ? { correction: "Your reply was empty. Give your answer." } : { value: text };
  // Models often wrap JSON in a code fence or a sentence.
  const fenced = text.split("```")[1]?.replace(/^json/i, "") ?? "";
  const bracketed = text.slice(
    text.search(/[[{]/),
    Math.max(text.lastIndexOf("}"), text.lastIndexOf("]")) + 1,
  );
  for (const candidate of [text, fenced, bracketed]) {
    let json: unknown;
    try {
      json = JSON.parse(candidate);
    } catch {
      continue;
    }
    const result = await inspectAnswer(form, json);
    return "value" in result
      ? result
      : { correction: `Your answer is not valid: ${spellIssues(result.issues)}. Send it again.` };
  }
  return { correction: "Your answer is not JSON. Send only JSON that fits the schema." };
}
