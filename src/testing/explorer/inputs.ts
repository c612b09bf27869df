import { jsonSchemaOf } from "../../agent/json-schema.ts";
import type { Schema } from "../../graph/schema.ts";
import type { Literals } from "./literals.ts";
import { changed, pairsOf, Sampler } from "./samples.ts";

const MAX_MADE = 400;
/** Without this, one date in a Zod schema would hide all of it. */
const ZOD_BEYOND_JSON = {
  unrepresentable: "any",
  override: ({
    zodSchema,
    jsonSchema,
  }: Record<"zodSchema" | "jsonSchema", Record<string, unknown>>): void => {
    const { type } = Object(Object(zodSchema._zod).def);
    if (type === "date" || type === "bigint") jsonSchema.format = `native ${type}`;
  },
};

/** `bad` is input of the wrong kind altogether, over which unchecked code may well trip. */
export interface Candidate {
  value: unknown;
  kind: "given" | "made" | "bad";
}

/** What a schema can tell of itself. One that cannot still checks the inputs that are made from an example. */
export async function samplerOf(
  schema: Schema | undefined,
  literals: Literals,
): Promise<Sampler | undefined> {
  if (!schema) return undefined;
  const json = await jsonSchemaOf(schema, "It", ZOD_BEYOND_JSON).catch(() => undefined);
  return json && new Sampler(json, literals);
}

/** Evenly from the whole list, since its start holds the changes of one field alone. */
function spread(made: unknown[], most: number): unknown[] {
  if (made.length <= most) return made;
  return Array.from({ length: most }, (_, index) => made[Math.floor((index * made.length) / most)]);
}

/** The inputs to try, plainest first: those given, one part changed, two telling parts changed, and bad ones. */
export function candidatesOf(
  given: readonly unknown[],
  described: Sampler | undefined,
  literals: Literals,
  most: number = MAX_MADE,
): Candidate[] {
  const sampler = described ?? new Sampler(undefined, literals);
  const bases = given.length > 0 ? given : [described?.usual()];
  const made: unknown[] = [];
  for (const base of bases) for (const change of sampler.changes(base)) made.push(changed(base, change));
  const [base] = bases;
  const telling = sampler.changes(base).filter((change) => change.telling);
  for (const pair of pairsOf(telling)) if (made.push(pair.reduce(changed, base)) >= MAX_MADE) break;
  const fields = typeof base === "object" && !Array.isArray(base) ? Object.keys(base ?? {}) : [];
  const lacking = fields.map((name) => changed(base, { path: [name], value: undefined }));
  const bad = [undefined, null, typeof base === "string" ? {} : "text", ...lacking];
  return [
    ...bases.map((value): Candidate => ({ value, kind: given.length > 0 ? "given" : "made" })),
    ...spread(made.slice(0, MAX_MADE), most).map((value): Candidate => ({ value, kind: "made" })),
    ...bad.map((value): Candidate => ({ value, kind: "bad" })),
  ];
}
