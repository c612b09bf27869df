import { inspect, type Schema, spellIssues } from "../graph/schema.ts";

/** The answer in a reply's text, or what to tell the model about it. */
export async function readAnswer(
  text: string,
  schema: Schema | undefined,
): Promise<{ value: unknown } | { correction: string }> {
  if (!schema)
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
    const result = await inspect(schema, json);
    return "value" in result
      ? result
      : { correction: `Your answer is not valid: ${spellIssues(result.issues)}. Send it again.` };
  }
  return { correction: "Your answer is not JSON. Send only JSON that fits the schema." };
}
