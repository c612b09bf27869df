import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { FORMAT_REQUEST } from "../../agent/answer.ts";
import { OUTPUT_TOOLS } from "../../agent/governor/output-tools.ts";
import type { JsonSchema } from "../../agent/json-schema.ts";
import { meter } from "../../agent/models/metered.ts";
import type { CallSite, ModelDesk } from "../../executor/assignment.ts";
import type { MeteredModel } from "../../ports/model.ts";
import { type Reply, SCRIPTED_PRICE, scriptedModel } from "../kit/scripted-model.ts";
import type { Cast } from "./cast.ts";
import type { Option } from "./choices.ts";
import { changed, Sampler, spellChange } from "./samples.ts";
import { givenBy, spellStandIn } from "./stand-ins.ts";
import type { Take } from "./take.ts";

/** How many forms of an answer, and of one tool's arguments, are tried. */
const MAX_ANSWERS = 24;
const MAX_ARGUMENTS = 8;

type Possible = Option & { reply(call: LanguageModelV3CallOptions): Reply | Promise<Reply> };

function refusal(statusCode: number, message: string): Error {
  return Object.assign(new Error(message), { statusCode, isRetryable: statusCode >= 500 });
}

function schemaAskedBy({ prompt, responseFormat }: LanguageModelV3CallOptions): JsonSchema | undefined {
  const told = prompt.find(({ role }) => role === "system")?.content;
  const at = typeof told === "string" ? told.lastIndexOf(FORMAT_REQUEST) : -1;
  if (at >= 0) return JSON.parse(String(told).slice(at + FORMAT_REQUEST.length));
  return responseFormat?.type === "json"
    ? ((responseFormat.schema as JsonSchema) ?? { type: "object" })
    : undefined;
}

/** The values that fit a schema: the usual one, and the others that differ from it in one part. */
function formsOf(
  cast: Cast,
  schema: JsonSchema,
  most: number,
): [usual: unknown, others: [string, unknown][]] {
  const sampler = new Sampler(schema, cast.literals);
  const usual = sampler.usual();
  const changes = sampler.changes(usual);
  // A model's odd but valid text is worth trying only where nothing else tells its answers apart.
  const telling = changes.filter((change) => change.telling || typeof change.value === "number");
  if (telling.length > most)
    cast.notes.add(`A model could say more things than the ${most} that were tried.`);
  return [usual, telling.slice(0, most).map((change) => [spellChange(change), changed(usual, change)])];
}

function answersTo(take: Take, schema: JsonSchema | undefined): Possible[] {
  const { cast, place } = take;
  const answer = (what: string, value: unknown): Possible => ({
    what: `the model answers ${what}`,
    steers: true,
    lasts: true,
    reply: () => (schema ? { json: value } : String(value)),
  });
  const given = (cast.standInsFor(place.names) ?? []).map(
    (standIn, index): Possible => ({
      ...answer(spellStandIn(standIn, index), undefined),
      reply: async (call) => {
        const value = await givenBy(standIn, call);
        // An answer that is no object is asked for as the one field of one, and is taken bare too.
        return schema || typeof value !== "string" ? { json: value } : value;
      },
    }),
  );
  const [usual, others] = formsOf(cast, schema ?? { type: "string" }, MAX_ANSWERS);
  return [
    ...given,
    answer(spellChange({ path: [], value: usual }), usual),
    ...others.map(([what, value]) => answer(what, value)),
  ];
}

function callsOf({ cast }: Take, { tools = [], toolChoice }: LanguageModelV3CallOptions): Possible[] {
  const offered = tools.filter(
    ({ name }) => toolChoice?.type !== "none" && !Object.hasOwn(OUTPUT_TOOLS, name),
  );
  const calls = offered.flatMap(({ name: tool, ...offer }): Possible[] => {
    if (offer.type !== "function") return [];
    const reads = cast.plan.flows.some(({ name, agent }) => name === tool && agent?.part === "read");
    const [usual, others] = formsOf(cast, offer.inputSchema as JsonSchema, reads ? Infinity : MAX_ARGUMENTS);
    const call = (what: string, input: unknown): Possible => ({
      what: `the model calls ${tool}${what}`,
      steers: true,
      reply: () => ({ toolCalls: [{ tool, input }] }),
    });
    // What a stand-in for a read gives does not hang on its arguments.
    if (reads) return [{ ...call("", usual), lasts: true }];
    return [call("", usual), ...others.map(([what, input]) => call(` with ${what}`, input))];
  });
  const [first] = offered;
  if (!first) return [];
  const broken = { toolCalls: [{ tool: first.name, input: '{"cut' }] };
  return [
    ...calls,
    { what: "the model calls a tool with broken arguments", lasts: true, reply: () => broken },
  ];
}

/** The usual reply first. */
function repliesTo(take: Take, call: LanguageModelV3CallOptions): Possible[] {
  const schema = schemaAskedBy(call);
  const { failsForGood } = take.place;
  return [
    ...answersTo(take, schema),
    ...callsOf(take, call),
    { what: "the model gives an answer that cannot be read", lasts: true, reply: () => (schema ? "{" : "") },
    { what: "the model refuses", lone: failsForGood, reply: () => ({ finish: "content-filter" }) },
    {
      what: "the model's reply is cut off",
      lone: failsForGood,
      reply: () => ({ text: "{", finish: "length" }),
    },
    { what: "the model's provider is overloaded", lone: true, reply: () => refusal(503, "Overloaded") },
    {
      what: "the model's provider refuses the call",
      lone: failsForGood,
      reply: () => refusal(400, "Refused"),
    },
  ];
}

/** Every model, whichever is named, is one whose replies are chosen. Its calls are metered like any other. */
export function deskFor(take: Take, hasModel: boolean, isPlumbing: boolean): ModelDesk {
  const metered = (site: CallSite): MeteredModel => {
    const model = scriptedModel((call) => {
      const [usual, ...others] = repliesTo(take, call);
      const chosen = take.pick("model", others);
      return (others.find(({ what }) => what === chosen) ?? (usual as Possible)).reply(call);
    });
    return meter([{ model, price: SCRIPTED_PRICE }], site);
  };
  return {
    usual: (site) => {
      take.cast.asksForModel ||= !isPlumbing;
      return hasModel ? metered(site) : undefined;
    },
    other: async (_, site) => metered(site),
  };
}
