import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../core/error.ts";
import type { Schema } from "../graph/schema.ts";
import type { Settings } from "../graph/settings.ts";

/** A schema in the form that a model is told. */
export function jsonSchemaOf(schema: Schema, what: string, settings: Settings): object {
  try {
    const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
    if (jsonSchema) return jsonSchema.input({ target: "draft-07" });
  } catch (error) {
    settings.refuse(`${what} cannot be told to a model as JSON Schema: ${messageOf(error)}`);
  }
  return settings.refuse(
    `${what} must be a Standard JSON Schema too, as Zod's and ArkType's are. Wrap Valibot's in toStandardJsonSchema().`,
  );
}

/** A Standard Schema for a JSON Schema. The validator loads when the first value is checked. */
export function fromJsonSchema(json: Record<string, unknown>): Schema & StandardJSONSchemaV1 {
  let validator: Schema | undefined;
  const validate: Schema["~standard"]["validate"] = async (value) => {
    validator ??= (await import("zod")).fromJSONSchema(json);
    return validator["~standard"].validate(value);
  };
  return {
    "~standard": {
      version: 1,
      vendor: "keelson",
      validate,
      jsonSchema: { input: () => json, output: () => json },
    },
  };
}
