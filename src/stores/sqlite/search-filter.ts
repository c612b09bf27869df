import type { Condition, Scalar, Selection } from "../../ports/search.ts";
import type { Parameter } from "./connection.ts";

const BOUNDS = [
  ["gt", ">"],
  ["gte", ">="],
  ["lt", "<"],
  ["lte", "<="],
] as const;

/** A field's value as a row holds it. SQLite has no booleans, so the type goes beside it. */
export function fieldValue(value: Scalar): [type: string, value: string | number] {
  return [typeof value, typeof value === "boolean" ? Number(value) : value];
}

function meeting(index: number, condition: Condition, parameters: Parameter[]): string {
  const parts = [`SELECT source FROM search_fields WHERE idx = ${index} AND field = ?`];
  parameters.push(condition.field);
  if (condition.anyOf) {
    parts.push("(type, value) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))");
    parameters.push(JSON.stringify(condition.anyOf.map(fieldValue)));
  }
  for (const [name, operator] of BOUNDS) {
    const bound = condition[name];
    if (bound === undefined) continue;
    parts.push(`type = ? AND value ${operator} ?`);
    parameters.push(...fieldValue(bound));
  }
  return parts.join(" AND ");
}

/** A query for the ids of the chunks that a selection allows, or nothing if it allows all. */
export function allowedBy(
  index: number,
  { sources, conditions }: Selection,
): { sql: string; parameters: Parameter[] } | undefined {
  const parameters: Parameter[] = [];
  const sets = conditions.map((condition) => meeting(index, condition, parameters));
  if (sources) {
    sets.push(
      `SELECT n FROM search_sources WHERE idx = ${index} AND name IN (SELECT value FROM json_each(?))`,
    );
    parameters.push(JSON.stringify(sources));
  }
  if (sets.length === 0) return undefined;
  return { sql: `SELECT id FROM search_chunks WHERE source IN (${sets.join(" INTERSECT ")})`, parameters };
}
