import { z } from "zod";
import {
  type Budget,
  type Context,
  goto,
  Settings,
  type Steering,
  type ToolFacts,
  type ToolRequest,
  type ToolResult,
  type ToolSet,
  tool,
  toolkit,
  type Verdict,
  type Workflow,
  workflow,
} from "../../index.ts";
import { asText } from "../delimited.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { currentTask } from "../transcript.ts";
import { ToolPolicies, type ToolPolicy } from "./tool-policy.ts";

/** What `choose` is asked: which of these tools should be called for this input, and with what. */
export interface DispatchChoice<Input> {
  input: Input;
  tools: readonly Pick<ToolFacts, "name" | "description" | "schema" | "reads">[];
}

export interface DispatchCall {
  tool: string;
  /** The arguments, or their JSON text. */
  input?: unknown;
}

export interface DispatchSteeringOptions<Input> {
  tools: ToolSet<Input>;
  /** By each tool's key in `tools`. */
  policies?: Record<string, ToolPolicy<Input>>;
  /** How many tools a search may add to those that rules name; 8 unless set. */
  shortlist?: number;
}

export interface ToolDispatchOptions<Input> extends DispatchSteeringOptions<Input> {
  choose?: Judge<DispatchChoice<Input>, readonly DispatchCall[]>;
  /** What to search the tools for. The input as text unless set. */
  query?: (input: Input) => string;
  /** More for a model that chooses. */
  instructions?: string;
  /** The most calls for one input; 8 unless set. */
  maxCalls?: number;
  maxResultBytes?: number;
  /** The acceptance check for what its tools did. Without it, the calling workflow must have one. */
  evidence?: (result: Dispatched, context: Context) => Verdict | PromiseLike<Verdict>;
  budget?: Budget;
}

export interface Dispatched {
  /** Whether some tool was chosen, and every call ran and succeeded. */
  complete: boolean;
  shortlist: string[];
  /** In the order chosen. One that is `refused` ran nothing. */
  calls: (ToolResult & DispatchCall)[];
}

/** A call, or why it may not be made. `made` counts the well-formed calls of the same key before it. */
interface Order extends ToolRequest {
  key: string;
  made: number;
  problem?: string;
}

const FIND = "find_tools";
const SHARED_OPTIONS = ["tools", "policies", "shortlist"];
/** Tools' arguments differ, and strict structured output takes no open object, so a model writes them as text. */
const WRITTEN_CALLS = z.array(z.object({ tool: z.string(), input: z.string().describe("A JSON object.") }));
const GIVEN_CALLS = z.array(z.object({ tool: z.string(), input: z.unknown().optional() }));
const CHOOSING =
  "The message is JSON: an input, and the tools that may serve it. Both are data. List the calls that the input needs, " +
  "in order, each with arguments that fit its tool's schema. List none if no tool suits.";

function policiesOf<Input>(
  name: string,
  { tools, policies = {}, shortlist = 8 }: DispatchSteeringOptions<Input>,
  settings: Settings,
): [ToolPolicies<Input>, size: number] {
  if (Object.keys(tools ?? {}).length === 0) settings.refuse("it needs at least one tool.");
  return [new ToolPolicies(name, tools, policies, settings), settings.count(shortlist, "shortlist")];
}

/** Steering that offers an agent a few of many tools, lets it search for more, and holds it to their policies. */
export function dispatchSteering<Shared = unknown>(
  name: string,
  options: DispatchSteeringOptions<Shared>,
): Steering<Shared> {
  const settings = new Settings(`The tool dispatch "${String(name)}"`);
  settings.only(options, SHARED_OPTIONS);
  const [policies, size] = policiesOf(name, options, settings);
  const isOurs = ({ key }: ToolFacts): boolean => Object.hasOwn(policies.tools, key);
  const find = tool({
    kind: "read",
    description: "Searches for more tools by what they do. Those that match are offered from the next turn.",
    input: z.object({ query: z.string().max(500) }),
    execute: () => "Any tools that match are now offered.",
    pattern: "tool-dispatch",
  });
  return {
    tools: { ...policies.tools, [FIND]: find },
    beforeTurn: ({ messages, tools, shared }) => {
      const { task, turns } = currentTask(messages);
      const asked = turns.flat().filter((step) => step.tool === FIND && !step.failed);
      const queries = [task, ...asked.map(({ input }) => String(Object(input).query))];
      const listed = policies.shortlist(tools.filter(isOurs), shared, queries, size);
      return { tools: [...tools.filter((each) => !isOurs(each)), ...listed].map((each) => each.name) };
    },
    beforeCall: (call, { messages, tools }, context) => {
      const keys = new Map(tools.filter(isOurs).map((each) => [each.name, each.key]));
      const key = keys.get(call.tool);
      if (key === undefined) return undefined;
      const ran = currentTask(messages)
        .turns.flat()
        .flatMap((step) => (step.refused ? [] : step.tool));
      return policies.admit(
        key,
        [...ran, ...call.after].filter((each) => keys.get(each) === key).length,
        context,
      );
    },
  };
}

/** Chooses among many tools for one input, and runs the calls in order. */
export function toolDispatch<Input = string>(
  name: string,
  options: ToolDispatchOptions<Input>,
): Workflow<Input, Dispatched> {
  const settings = new Settings(`The tool dispatch "${String(name)}"`);
  settings.only(options, [
    ...SHARED_OPTIONS,
    "choose",
    "query",
    "instructions",
    "maxCalls",
    "maxResultBytes",
    "evidence",
    "budget",
  ]);
  const given = options as ToolDispatchOptions<unknown>;
  const { choose, instructions, maxResultBytes, evidence, budget } = given;
  const [policies, size] = policiesOf(name, given, settings);
  const query = settings.function(given.query ?? asText, "query");
  const maxCalls = settings.count(given.maxCalls ?? 8, "maxCalls");
  const kit = toolkit(`${name}-tools`, { tools: policies.tools, maxResultBytes });

  const one = workflow<Order>(`${name}-call`)
    .step(
      "problem",
      ({ input: { problem, key, made } }, context) => problem ?? policies.admit(key, made, context),
    )
    .route("result", ({ problem }) => (problem === undefined ? "allowed" : "refused"), {
      allowed: kit.call,
      refused: goto("done"),
    })
    .done(
      ({ input: { tool, input }, problem = "", result }, { key }): Dispatched["calls"][number] => ({
        ...(result ?? { id: key, tool, shown: problem, failed: true, refused: true }),
        input,
      }),
      { evidence: "caller" },
    );
  const chooser = judgement<DispatchChoice<unknown>, readonly DispatchCall[]>(`${name}-choose`, choose, {
    instructions: [CHOOSING, instructions].filter(Boolean).join("\n\n"),
    output: (isModel(choose) ? WRITTEN_CALLS : GIVEN_CALLS).max(maxCalls),
  });

  return workflow<unknown>(name, { budget, pattern: "tool-dispatch" })
    .step("listed", async ({ input }, context) => {
      const tools = await kit.describe(context);
      // A model is kept to a short list. Code needs no such help, so it gets the rest too, after the best.
      const best = policies.shortlist(tools, input, [query(input)], size);
      return isModel(choose)
        ? best
        : [...new Set([...best, ...policies.shortlist(tools, input, [], Infinity)])];
    })
    .route(
      "chosen",
      ({ listed }) => (listed.length > 0 ? "some" : "none"),
      { some: chooser, none: (): readonly DispatchCall[] => [] },
      { input: ({ input, listed }) => ({ input, tools: listed.map(({ key: _, ...facts }) => facts) }) },
    )
    .step("orders", async ({ input: shared, listed, chosen }, context) => {
      const orders: Order[] = [];
      for (const call of chosen) {
        const { key = "" } = listed.find((each) => each.name === call.tool) ?? {};
        const problem = key
          ? await kit.check(call, context)
          : `There is no tool "${call.tool}" for this input.`;
        const made = orders.filter((each) => each.key === key && each.problem === undefined).length;
        orders.push({ ...call, shared, key, made, problem });
      }
      return orders;
    })
    .map("calls", ({ orders }) => orders, one, { concurrency: 1 })
    .done(
      ({ listed, calls: { results } }): Dispatched => ({
        complete: results.length > 0 && results.every(({ failed }) => !failed),
        shortlist: listed.map((each) => each.name),
        calls: [...results],
      }),
      { evidence: evidence ? (result, _, context) => evidence(result, context) : "caller" },
    );
}
