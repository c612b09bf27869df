/** The parts of a JSON Schema that say what type a value has. */
interface Keywords {
  $ref?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: unknown[];
  oneOf?: unknown[];
  allOf?: unknown[];
  properties?: Record<string, unknown>;
  required?: string[];
}

/** What a schema allows for one property. No `types` means that it allows any. */
export interface CellType {
  readonly types: ReadonlySet<string>;
  readonly required: boolean;
}

/** A schema, and all that it refers to or is combined from. */
function partsOf(schema: unknown, root: object, seen = new Set<unknown>()): Keywords[] {
  if (typeof schema !== "object" || schema === null || seen.has(schema)) return [];
  seen.add(schema);
  const { $ref, anyOf = [], oneOf = [], allOf = [] }: Keywords = schema;
  const target = $ref
    ?.split("/")
    .slice(1)
    .reduce<unknown>((at, key) => Object(at)[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
  return [schema, ...[target, ...anyOf, ...oneOf, ...allOf].flatMap((part) => partsOf(part, root, seen))];
}

/** The JSON Schema type of a value. */
export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** The JSON types that a schema names. `root` is what its references point into. */
export function typesOf(schema: unknown, root: object): Set<string> {
  return new Set(
    partsOf(schema, root).flatMap(
      (part) => part.type ?? ("const" in part ? [part.const] : (part.enum ?? [])).map(typeOf),
    ),
  );
}

/** The properties of an object's schema. Of a union it gives every member's, with their types merged. */
export function cellTypesOf(schema: object): Map<string, CellType> {
  const members = partsOf(schema, schema).filter(({ properties }) => properties);
  const names = new Set(members.flatMap(({ properties = {} }) => Object.keys(properties)));
  return new Map(
    [...names].map((name) => [
      name,
      {
        types: typesOf({ anyOf: members.map(({ properties }) => properties?.[name]) }, schema),
        required: members.every(({ required }) => required?.includes(name)),
      },
    ]),
  );
}
