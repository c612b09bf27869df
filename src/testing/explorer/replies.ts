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
import { changed, pairsOf, Sampler, spellChange } from "./samples.ts";
import { SEARCH_STAND_INS } from "./search-stand-ins.ts";
import { givenBy, spellStandIn } from "./stand-ins.ts";
import type { Take } from "./take.ts";

/** How many forms of an answer, or of one tool's arguments, are tried. */
const MAX_FORMS = 100;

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

/** A value that fits a schema, and what tells it from the usual one. */
type Form = { what: string; value: unknown; guess?: boolean };

const formsMade = new WeakMap<Cast, Map<string, Form[]>>();

/** The usual value first, then those that differ from it in one part, and then in two. */
function formsOf(cast: Cast, schema: JsonSchema): Form[] {
  const made = formsMade.get(cast) ?? new Map<string, Form[]>();
  formsMade.set(cast, made);
  const key = JSON.stringify(schema);
  const forms = made.get(key) ?? [];
  if (made.has(key)) return forms;
  made.set(key, forms);
  const sampler = new Sampler(schema, cast.literals);
  const usual = sampler.usual();
  // Odd but valid text, which no code singles out, is left to the inputs.
  const singles = sampler.changes(usual).filter(({ telling, value }) => telling || typeof value === "number");
  const leaves = singles.filter(({ telling, value }) => telling && typeof value !== "object");
  forms.push({ what: spellChange({ path: [], value: usual }), value: usual, guess: true });
  for (const changes of [...singles.map((change) => [change]), ...pairsOf(leaves.slice(0, MAX_FORMS))]) {
    const guess = !changes.every(({ listed }) => listed);
    if (forms.length < MAX_FORMS)
      forms.push({ what: changes.map(spellChange).join(", "), value: changes.reduce(changed, usual), guess });
    else
      cast.notes.add(
        `A model could fill in one of its schemas in more ways than the ${MAX_FORMS} that were tried.`,
      );
  }
  return forms;
}

function answersTo(take: Take, schema: JsonSchema | undefined): Possible[] {
  const { cast, place } = take;
  const answer = ({ what, value, guess }: Form): Possible => ({
    guess,
    what: `the model answers ${what}`,
    steers: true,
    lasts: true,
    reply: () => (schema ? { json: value } : String(value)),
  });
  const given = (cast.standInsFor(place.names) ?? []).map(
    (standIn, index): Possible => ({
      ...answer({ what: spellStandIn(standIn, index), value: undefined }),
      reply: async (call) => {
        const value = await givenBy(standIn, call);
        // An answer that is no object is asked for as the one field of one, and is taken bare too.
        return schema || typeof value !== "string" ? { json: value } : value;
      },
    }),
  );
  return [...given, ...formsOf(cast, schema ?? { type: "string" }).map(answer)];
}

function callsOf({ cast }: Take, { tools = [], toolChoice }: LanguageModelV3CallOptions): Possible[] {
  const offered = tools.filter(
    ({ name }) => toolChoice?.type !== "none" && !Object.hasOwn(OUTPUT_TOOLS, name),
  );
  const calls = offered.flatMap(({ name: tool, ...offer }): Possible[] => {
    if (offer.type !== "function") return [];
    const reads = cast.plan.flows.some(({ name, agent }) => name === tool && agent?.part === "read");
    // What a stand-in for a read gives does not hang on its arguments, unless the user's does.
    const plain = reads && !cast.standInsFor([tool]) && !cast.isReal([tool]);
    const forms = formsOf(cast, offer.inputSchema as JsonSchema).slice(0, plain ? 1 : undefined);
    return forms.map(({ what, value: input, guess }, index) => ({
      what: `the model calls ${tool} with ${what}`,
      steers: true,
      guess: index > 0 && guess,
      lasts: reads && index === 0,
      reply: () => ({ toolCalls: [{ tool, input }] }),
    }));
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
    forSearch: () => SEARCH_STAND_INS,
  };
}
