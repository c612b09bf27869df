import type { Condition, Selection } from "../../ports/search.ts";
import type { Parameter } from "./connections.ts";
import { matches } from "./migrations.ts";

const BOUNDS = [
  ["gt", ">"],
  ["gte", ">="],
  ["lt", "<"],
  ["lte", "<="],
] as const;

/** Adds a parameter to a statement, and gives its placeholder. */
export type Bind = (value: Parameter) => string;

function meeting(condition: Condition, bind: Bind): string {
  const parts = [
    `SELECT source FROM keelson.search_fields WHERE idx = $1`,
    matches("field", bind(condition.field)),
  ];
  if (condition.anyOf) {
    const values = condition.anyOf.map((value) => `${typeof value} ${value}`);
    parts.push(`type || ' ' || text = ANY(${bind(values)})`);
  }
  for (const [name, operator] of BOUNDS) {
    const bound = condition[name];
    if (typeof bound === "number") parts.push(`number ${operator} ${bind(bound)}`);
    if (typeof bound === "string") parts.push(`type = 'string' AND text ${operator} ${bind(bound)}`);
  }
  return parts.join(" AND ");
}

/** A test of the column `source`, in a statement whose first parameter is the index's number. */
export function allowedBy({ sources, conditions }: Selection, bind: Bind): string {
  const sets = conditions.map((condition) => meeting(condition, bind));
  if (sources)
    sets.push(`SELECT n FROM keelson.search_sources WHERE idx = $1 AND name = ANY(${bind(sources)})`);
  // IS TRUE has the set made once and hashed. As a join, it may be read anew for each chunk of a table with no statistics yet.
  return sets.length === 0 ? "true" : `(source IN (${sets.join(" INTERSECT ")})) IS TRUE`;
}
