import type { LanguageModelV3CallOptions, LanguageModelV3Message } from "@ai-sdk/provider";
import type { Model } from "../../ports/model.ts";
import type { JsonSchema } from "../json-schema.ts";
import {
  argumentsSchema,
  closed,
  nodesOf,
  portable,
  propertiesOf,
  requiredOf,
  targetOf,
} from "./schema-forms.ts";

type Options = Pick<LanguageModelV3CallOptions, "tools" | "responseFormat" | "providerOptions">;
type Offer = NonNullable<Options["tools"]>[number];
type Named = Pick<Model, "provider" | "modelId">;

/** What OpenAI's strict mode takes. It refuses a whole request for anything else. */
const STRICT = {
  keywords: new Set(
    `$schema $ref $defs definitions title description type enum const anyOf properties required additionalProperties
    items minItems maxItems pattern format minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf`.split(/\s+/),
  ),
  formats: /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/,
  /** Look-arounds, back-references and Unicode classes. */
  refusedInPattern: /\(\?<?[=!]|\\[1-9kpP]/,
  depth: 10,
  enumValues: 1000,
  /** The least of its limits on text. A schema this short passes all of them. */
  characters: 15_000,
};

/** Any other is taken to follow OpenAI, as the servers behind a URL do. */
function familyOf({ provider, modelId }: Named): "anthropic" | "google" | "openai" {
  if (/\.(chat|responses)$/.test(provider)) return "openai";
  if (/anthropic|claude/.test(`${provider} ${modelId}`)) return "anthropic";
  return /google|gemini/.test(`${provider} ${modelId}`) ? "google" : "openai";
}

/**
 * The system messages for a prefix that is worth caching and the text after it. Anthropic caches only up to a mark.
 * The others find a common prefix by themselves, and some of their chat templates take only one system message.
 */
export function systemFor(model: Named, cached: string, rest: string): LanguageModelV3Message[] {
  if (!cached || familyOf(model) !== "anthropic") {
    const content = [cached, rest].filter(Boolean).join("\n\n");
    return content ? [{ role: "system", content }] : [];
  }
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
  return [{ role: "system", content: cached, providerOptions }, ...systemFor(model, "", rest)];
}

function isTyped(node: JsonSchema): boolean {
  return ["type", "anyOf", "allOf", "$ref"].some((keyword) => keyword in node);
}

function isObject({ type }: JsonSchema): boolean {
  return [type].flat().includes("object");
}

function isStrictNode(node: JsonSchema): boolean {
  const { $ref, format, pattern = "", additionalProperties } = node;
  const keywords = Object.keys(node);
  const names = Object.keys(propertiesOf(node));
  return (
    isTyped(node) &&
    keywords.every((keyword) => STRICT.keywords.has(keyword)) &&
    ($ref === undefined || keywords.length === 1) &&
    (format === undefined || STRICT.formats.test(String(format))) &&
    !STRICT.refusedInPattern.test(String(pattern)) &&
    (!isObject(node) ||
      (additionalProperties === false && names.every((name) => requiredOf(node).includes(name))))
  );
}

function canBeStrict(schema: JsonSchema): boolean {
  const nodes = nodesOf(schema);
  return (
    nodes.every(({ node, depth }) => depth < STRICT.depth && isStrictNode(node)) &&
    nodes.flatMap(({ node }) => node.enum ?? []).length <= STRICT.enumValues &&
    JSON.stringify(schema).length <= STRICT.characters
  );
}

function recurs(root: JsonSchema, from = root, within: unknown[] = ["#"]): boolean {
  const { definitions: _, $defs: __, ...own } = from;
  return nodesOf(own).some(({ node: { $ref } }) => {
    const target = targetOf(root, $ref);
    return target && (within.includes($ref) || recurs(root, target, [...within, $ref]));
  });
}

/** Google's package drops the fields of a record, and throws at a schema that refers to itself. */
function suitsGoogle(schema: JsonSchema): boolean {
  const isRecord = (node: JsonSchema): boolean =>
    isObject(node) && (Object.keys(propertiesOf(node)).length === 0 || node.additionalProperties !== false);
  return nodesOf(schema).every(({ node }) => isTyped(node) && !isRecord(node)) && !recurs(schema);
}

function offerFor(model: Named, offer: Offer): Offer {
  if (offer.type !== "function") return offer;
  const schema = argumentsSchema(offer.inputSchema as JsonSchema);
  const strictly = offer.strict ? closed(schema) : undefined;
  if (strictly && (familyOf(model) !== "openai" || canBeStrict(strictly)))
    return { ...offer, inputSchema: strictly };
  // Unless it is told otherwise, OpenAI's Responses API makes a tool strict, and all of its fields required.
  const strict = offer.strict !== undefined || model.provider.endsWith(".responses") ? false : undefined;
  return { ...offer, inputSchema: schema, strict };
}

/**
 * The tools, and the schema of the answer if one is to be enforced, as this model's provider takes them.
 * A schema that it cannot take is left to the instructions, which always hold the whole of it.
 */
export function inDialect(
  model: Named,
  offers: readonly Offer[],
  answer: JsonSchema | undefined,
  providerOptions: Options["providerOptions"],
): Options {
  const tools = offers.length > 0 ? offers.map((offer) => offerFor(model, offer)) : undefined;
  const plain = { tools, providerOptions };
  if (!answer) return plain;
  const schema = closed(portable(answer));
  const formatted: Options = { ...plain, responseFormat: { type: "json", schema } };
  switch (familyOf(model)) {
    case "anthropic":
      return nodesOf(schema).every(({ node }) => isTyped(node)) ? formatted : plain;
    case "google":
      // Gemini 2 refuses a request that has both tools and a format.
      if (tools) return plain;
      return suitsGoogle(schema) ? formatted : { ...plain, responseFormat: { type: "json" } };
    default:
      return canBeStrict(schema) ? formatted : { ...formatted, providerOptions: lenient(providerOptions) };
  }
}

/** OpenAI's package and the compatible one are strict by default. Azure's reads OpenAI's options if it has none. */
function lenient(given: Options["providerOptions"] = {}): Options["providerOptions"] {
  const names = ["openai", "openaiCompatible", ...(given.azure ? ["azure"] : [])];
  return {
    ...given,
    ...Object.fromEntries(names.map((name) => [name, { strictJsonSchema: false, ...given[name] }])),
  };
}
