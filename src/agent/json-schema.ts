import type { FlexibleSchema } from "@ai-sdk/provider-utils";
import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { KeelsonError, messageOf } from "../core/error.ts";
import { isSchema, type Schema } from "../graph/schema.ts";

export type JsonSchema = Record<string, unknown>;

/** A schema in the form that a model is told. It may also be any kind of schema that the AI SDK takes. */
export async function jsonSchemaOf(
  schema: unknown,
  what: string,
  libraryOptions?: Record<string, unknown>,
  target: "draft-07" | "draft-2020-12" = "draft-07",
): Promise<JsonSchema> {
  try {
    const standard = isSchema(schema)
      ? (schema["~standard"] as Partial<StandardJSONSchemaV1.Props>)
      : undefined;
    if (standard?.jsonSchema) return standard.jsonSchema.input({ target, libraryOptions });
    if (standard && standard.vendor !== "zod")
      throw new Error("it is no Standard JSON Schema. Wrap Valibot's in toStandardJsonSchema().");
    const { asSchema } = await import("@ai-sdk/provider-utils");
    return (await asSchema(schema as FlexibleSchema).jsonSchema) as JsonSchema;
  } catch (error) {
    throw new KeelsonError(
      "invalid_option",
      `${what} cannot be told to a model as JSON Schema: ${messageOf(error)}`,
    );
  }
}

function standard(validate: Schema["~standard"]["validate"]): Schema {
  return { "~standard": { version: 1, vendor: "keelson", validate } };
}

/** A Standard Schema for a JSON Schema. The validator loads when the first value is checked. */
export function fromJsonSchema(json: JsonSchema): Schema & StandardJSONSchemaV1 {
  let validator: Schema | undefined;
  const checked = standard(async (value) => {
    const zod = await import("zod");
    try {
      validator ??= zod.fromJSONSchema(json);
    } catch {
      // A few keywords, such as `if`, have no equal there. The tool still checks its own arguments.
      validator = zod.looseObject({});
    }
    const result = await validator["~standard"].validate(value);
    return result.issues ? result : { value };
  });
  return { "~standard": { ...checked["~standard"], jsonSchema: { input: () => json, output: () => json } } };
}

/** A Standard Schema for any kind of schema that the AI SDK takes. */
export function fromSdkSchema(schema: unknown): Schema {
  if (isSchema(schema)) return schema;
  return standard(async (value) => {
    const { validate, jsonSchema } = (await import("@ai-sdk/provider-utils")).asSchema(
      schema as FlexibleSchema,
    );
    if (!validate) return fromJsonSchema((await jsonSchema) as JsonSchema)["~standard"].validate(value);
    const result = await validate(value);
    return result.success ? { value: result.value } : { issues: [{ message: result.error.message }] };
  });
}
