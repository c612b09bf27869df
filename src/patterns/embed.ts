import { z } from "zod";
import type { Schema } from "../index.ts";

interface Describing {
  jsonSchema?: { input(options: { target: string }): Record<string, unknown> };
}

/** A user's schema, from any library, as one part of a pattern's own. A model is still told its shape. */
export function embed(schema: Schema | undefined): z.ZodType {
  if (schema === undefined) return z.unknown();
  if ("_zod" in schema) return schema as z.ZodType;
  const standard = schema["~standard"];
  const { $schema: _, ...told } = (standard as Describing).jsonSchema?.input({ target: "draft-07" }) ?? {};
  return z
    .unknown()
    .meta(told)
    .transform(async (value, context) => {
      const result = await standard.validate(value);
      if (!result.issues) return result.value;
      for (const { message, path = [] } of result.issues) {
        const keys = Array.from(path, (step) => (typeof step === "object" ? step.key : step));
        context.addIssue({ code: "custom", message, path: keys });
      }
      return z.NEVER;
    });
}
