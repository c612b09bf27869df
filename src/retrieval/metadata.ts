import type { MetadataFilter } from "../graph/search.ts";
import type { Settings } from "../graph/settings.ts";
import type { Condition, Metadata, Scalar } from "../ports/search.ts";
import type { Secrets } from "../values/secrets.ts";

const MAX_METADATA_BYTES = 16_384;
const MAX_TEXT_BYTES = 1024;
const MAX_CONDITIONS = 32;

function isScalar(value: unknown): value is Scalar {
  if (typeof value !== "string") return typeof value === "boolean" || Number.isFinite(value);
  return Buffer.byteLength(value) <= MAX_TEXT_BYTES && value.isWellFormed() && !value.includes("\0");
}

function isPlain(value: unknown): value is object {
  return Object.prototype.toString.call(value) === "[object Object]";
}

function scalarsOf(field: string, value: unknown, settings: Settings): Scalar[] {
  const values: unknown[] = Array.isArray(value) ? [...value] : [value];
  if (isScalar(field) && values.every(isScalar)) return values;
  return settings.refuse(
    `the field ${JSON.stringify(field)} must be text of at most ${MAX_TEXT_BYTES} bytes, a number, a boolean or a list of those.`,
  );
}

export function checkMetadata(metadata: unknown, settings: Settings, secrets: Secrets): Metadata {
  if (!isPlain(metadata)) return settings.refuse("metadata must be an object.");
  const fields = Object.entries(metadata).filter(([, value]) => value !== undefined);
  for (const [field, value] of fields) scalarsOf(field, value, settings);
  const text = JSON.stringify(Object.fromEntries(fields));
  if (Buffer.byteLength(text) > MAX_METADATA_BYTES)
    settings.refuse(`metadata may have ${MAX_METADATA_BYTES} bytes.`);
  if (secrets.redact(text) !== text) settings.refuse("metadata must not hold a secret.");
  return JSON.parse(text);
}

/** A field that is undefined is refused: to drop it in silence would show what the filter was to hide. */
export function conditionsOf(where: MetadataFilter, settings: Settings): Condition[] {
  if (!isPlain(where) || Object.keys(where).length > MAX_CONDITIONS)
    settings.refuse(`where must be an object of at most ${MAX_CONDITIONS} fields.`);
  return Object.entries(where).map(([field, wanted]) => {
    if (!isPlain(wanted)) return { field, anyOf: scalarsOf(field, wanted, settings) };
    settings.only(wanted, ["gt", "gte", "lt", "lte"], "the bounds of a range");
    const bounds = scalarsOf(field, Object.values(wanted), settings);
    if (bounds.length === 0 || bounds.some((bound) => typeof bound === "boolean"))
      settings.refuse(`the range of ${JSON.stringify(field)} needs a bound, which is a number or text.`);
    return { ...wanted, field };
  });
}
