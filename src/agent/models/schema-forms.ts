import type { JsonSchema } from "../json-schema.ts";

// Each provider takes only a part of JSON Schema. What is sent may allow more than the real schema does,
// since every answer and every call is checked against the real one.

const SINGLE = [
  "items",
  "prefixItems",
  "additionalItems",
  "additionalProperties",
  "propertyNames",
  "contains",
];
const COMBINING = ["anyOf", "oneOf", "allOf"];
const CONDITIONAL = ["not", "if", "then", "else"];
const NAMED = ["properties", "patternProperties", "definitions", "$defs"];

function isNode(value: unknown): value is JsonSchema {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function propertiesOf({ properties }: JsonSchema): Record<string, JsonSchema> {
  return Object(properties);
}

export function requiredOf({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? required : [];
}

/** A copy of a schema with each of its nodes changed, the inner ones first. */
function rewrite(
  schema: JsonSchema,
  change: (node: JsonSchema, depth: number) => JsonSchema,
  depth = 0,
): JsonSchema {
  const inner = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(inner) : isNode(value) ? rewrite(value, change, depth + 1) : value;
  const copy = { ...schema };
  for (const keyword of [...SINGLE, ...COMBINING, ...CONDITIONAL])
    if (keyword in copy) copy[keyword] = inner(copy[keyword]);
  for (const keyword of NAMED) {
    const named = copy[keyword];
    if (isNode(named))
      copy[keyword] = Object.fromEntries(Object.entries(named).map(([name, node]) => [name, inner(node)]));
  }
  return change(copy, depth);
}

export function nodesOf(schema: JsonSchema): { node: JsonSchema; depth: number }[] {
  const nodes: { node: JsonSchema; depth: number }[] = [];
  rewrite(schema, (node, depth) => {
    nodes.push({ node, depth });
    return node;
  });
  return nodes;
}

/** The node that a reference within a schema names. */
export function targetOf(root: JsonSchema, reference: unknown): JsonSchema | undefined {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const steps = reference.split("/").slice(1);
  const target = steps.reduce<unknown>(
    (node, step) => Object(node)[step.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
  return isNode(target) ? target : undefined;
}

/** Whether it describes an object and nothing else, as providers want of a schema's root. */
export function isObjectSchema(schema: JsonSchema): boolean {
  return schema.type === "object" && ![...COMBINING, "not", "enum"].some((keyword) => keyword in schema);
}

function anyOf(choices: JsonSchema[]): JsonSchema {
  const distinct = [...new Map(choices.map((choice) => [JSON.stringify(choice), choice])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
}

function described(node: JsonSchema, more: string): JsonSchema {
  return { ...node, description: [node.description, more].filter(Boolean).join(" ") };
}

/** The drafts spell a tuple differently and providers take neither, so it is told as a list, and in words. */
function untupled(node: JsonSchema): JsonSchema {
  const { prefixItems, items, additionalItems, ...rest } = node;
  const [places, more] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
  if (!Array.isArray(places)) return node;
  const list = { ...rest, items: anyOf([...places, more].filter(isNode)) };
  return described(list, `Its items, in order: ${JSON.stringify(places)}`);
}

/** A schema in the keywords that providers share. */
export function portable(schema: JsonSchema): JsonSchema {
  return rewrite(schema, (given) => {
    const { oneOf, ...rest } = given;
    const node = untupled(oneOf && !rest.anyOf ? { ...rest, anyOf: oneOf } : given);
    return node.type === "array" ? { ...node, items: node.items ?? {} } : node;
  });
}

/** A schema whose objects allow only the fields that they name, unless they say otherwise. */
export function closed(schema: JsonSchema): JsonSchema {
  // Each part of an allOf would forbid the fields of the others.
  if (nodesOf(schema).some(({ node: { allOf } }) => Array.isArray(allOf) && allOf.length > 1)) return schema;
  return rewrite(schema, (node) =>
    node.properties ? { ...node, additionalProperties: node.additionalProperties ?? false } : node,
  );
}

/** The schema of an object whose one field fits the given schema. */
export function inField(name: string, schema: JsonSchema): JsonSchema {
  let recurs = false;
  const {
    $schema,
    $id: _,
    definitions,
    $defs,
    ...inner
  } = rewrite(schema, (node) => {
    if (typeof node.$ref !== "string" || !/^#(?!\/(definitions|\$defs)\/)/.test(node.$ref)) return node;
    recurs = true;
    return { ...node, $ref: `#/definitions/_root${node.$ref.slice(1)}` };
  });
  const all = recurs ? { ...Object(definitions), _root: inner } : definitions;
  return {
    ...($schema ? { $schema } : {}),
    type: "object",
    properties: { [name]: recurs ? { $ref: "#/definitions/_root" } : inner },
    required: [name],
    ...(all ? { definitions: all } : {}),
    ...($defs ? { $defs } : {}),
  };
}

/** The fields that the forms of an object have between them, and those that all of them need. */
function fieldsOf(
  root: JsonSchema,
  node: JsonSchema,
  within: JsonSchema[] = [],
): { fields: [string, JsonSchema][]; required: string[] } {
  const of = (parts: unknown): ReturnType<typeof fieldsOf>[] =>
    (Array.isArray(parts) ? parts : [])
      .filter((part) => isNode(part) && !within.includes(part))
      .map((part) => fieldsOf(root, part, [...within, node]));
  const every = [...of(node.allOf), ...of([targetOf(root, node.$ref)])];
  const some = of(node.anyOf);
  const shared =
    some[0]?.required.filter((name) => some.every(({ required }) => required.includes(name))) ?? [];
  return {
    fields: [...Object.entries(propertiesOf(node)), ...[...every, ...some].flatMap(({ fields }) => fields)],
    required: [...new Set([...requiredOf(node), ...every.flatMap(({ required }) => required), ...shared])],
  };
}

/** The schema of a tool's arguments. Providers refuse a union at its root, so its forms are merged. */
export function argumentsSchema(schema: JsonSchema): JsonSchema {
  const root = portable(schema);
  if (isObjectSchema(root)) return { ...root, properties: propertiesOf(root) };
  const { fields, required } = fieldsOf(root, root);
  const names = [...new Set(fields.map(([name]) => name))];
  const choicesFor = (name: string): JsonSchema[] =>
    fields.flatMap(([other, node]) => (other === name ? [node] : []));
  const { anyOf: forms, oneOf: _one, allOf: _all, not: _not, enum: _enum, $ref: _ref, ...rest } = root;
  const properties = Object.fromEntries(names.map((name) => [name, anyOf(choicesFor(name))]));
  const merged = { ...rest, type: "object", properties, required };
  return forms ? described(merged, `It must fit one of these: ${JSON.stringify(forms)}`) : merged;
}
