import { govern } from "../../agent/governor/govern.ts";
import type { ToolResult } from "../../agent/message.ts";
import type { Call } from "../../agent/tools/flows.ts";
import type { ListedTool } from "../../agent/tools/mcp.ts";
import { KeelsonError } from "../../core/error.ts";
import type { Role } from "../../core/events.ts";
import { type Flow, known, type PlanNode } from "../../core/plan.ts";
import type { Context } from "../../graph/context.ts";
import { type Effect, Rejected } from "../../graph/effect.ts";
import {
  asWorkflow,
  definitionOf,
  type NodeCode,
  type ScopeView,
  type Workflow,
} from "../../graph/program.ts";
import type { Schema } from "../../graph/schema.ts";
import { decode } from "../../values/decode.ts";
import { List } from "../../values/list.ts";
import { outsideOf } from "./outside.ts";
import type { Player } from "./player.ts";
import type { Exchange } from "./recording.ts";
import { type RecordedReply, replayReply } from "./replayed-model.ts";

const UNRECORDED = "This is not in the recording.";

/** A recorded output. A schema has already made it what it is, and might not take it a second time. */
class Parsed {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

function passingParsed(schema: Schema): Schema {
  const standard = schema["~standard"];
  const validate: typeof standard.validate = (given) =>
    given instanceof Parsed ? { value: given.value } : standard.validate(given);
  return { "~standard": { ...standard, validate } };
}

/** For what the caller gives: the input, and a reviewer's edit. Both were recorded as their schema left them. */
const AS_RECORDED: Schema = {
  "~standard": { version: 1, vendor: "keelson", validate: (value) => ({ value }) },
};

function effectOn(player: Player, real: Effect<unknown>): Effect<unknown> {
  const { idempotent, resource } = real;
  return {
    idempotent,
    resource,
    authorize: async (_, context) => {
      const node = await player.admit(context, "send");
      const refusal = player.take(node, "authorize");
      if (refusal && real.authorize) await player.play(refusal, context);
      return true;
    },
    send: async (_, context) => {
      const sent = player.take(player.nodeOf(context), "send");
      if (!sent) throw new Rejected(UNRECORDED);
      return Object(await player.play(sent, context)).value;
    },
    lookup:
      real.lookup &&
      (async (_, context) => {
        const found = player.take(player.nodeOf(context), "lookup");
        const { label: status = "not_found", value } = Object(found && (await player.play(found, context)));
        return { status, value };
      }),
  };
}

/** An agent's real opening, with the tools that its MCP servers listed then. */
async function open(
  listed: ListedTool[],
  start: (context: Context) => unknown,
  context: Context,
): Promise<unknown> {
  const connection = {
    request: async () => {
      if (listed.length === 0) throw new Error(UNRECORDED);
      return { tools: listed.map(({ tool: name, schema: inputSchema }) => ({ name, inputSchema })) };
    },
  };
  const progress = Object(await start(Object.create(context, { pooled: { value: () => connection } })));
  const stillListed = (tool: ListedTool): boolean =>
    progress.listed.toArray().some(({ name }: ListedTool) => name === tool.name);
  return { ...progress, listed: List.from(listed.filter(stillListed)) };
}

function codeOn(player: Player, flow: Flow, node: PlanNode, real: NodeCode): NodeCode {
  const chosen = new WeakMap<Context, unknown>();

  const answer = async (
    exchange: Exchange,
    role: Role,
    scope: unknown,
    context: Context,
  ): Promise<unknown> => {
    const { value, label, issues = true } = Object(await player.play(exchange, context));
    if (role === "check" || role === "evidence") return issues;
    if (role === "until") return label === "exit";
    if (role === "choose") {
      chosen.set(context, value);
      return label;
    }
    if (flow.agent?.part !== "read") return role === "run" && real.schema ? new Parsed(value) : value;
    const { stored, files = [], failed } = value as ToolResult;
    const { artifact } = known(stored, "a tool's stored output");
    return govern((scope as ScopeView).input as Call, { artifact, files, failed }, context);
  };

  /** Each of a node's functions takes its context last. */
  const standIn = <Args extends unknown[]>(role: Role, run?: (...args: Args) => unknown): typeof run =>
    run &&
    (async (...args) => {
      const context = args.at(-1) as Context;
      const runIn = (other: Context): unknown => run(...(args.with(-1, other) as Args));
      // A route works out its branch's input in the attempt that chose it.
      if (node.kind === "route" && role === "prepare")
        return chosen.has(context) ? chosen.get(context) : runIn(context);
      const kind = outsideOf(flow, node, role) ?? "step";
      const exchange = player.take(await player.admit(context, role), kind, role);
      if (kind === "listing") {
        const listed = exchange ? await player.play(exchange, context) : [];
        return open(listed as ListedTool[], runIn, context);
      }
      if (kind === "model" && exchange?.answer) {
        const usd = exchange.spent?.usd ?? 0;
        return replayReply(decode(exchange.answer) as RecordedReply, usd, context, runIn);
      }
      if (exchange) return answer(exchange, role, args[0], context);
      if (kind === "step") return runIn(context);
      throw new KeelsonError("invalid_option", UNRECORDED);
    });

  return {
    ...real,
    run: standIn("run", real.run),
    inline: standIn("run", real.inline),
    input: standIn("prepare", real.input),
    choose: standIn("choose", real.choose),
    until: standIn("until", real.until),
    check: standIn(node.kind === "done" ? "evidence" : "check", real.check),
    effect: real.effect && effectOn(player, real.effect),
    schema: real.schema && (node.kind === "review" ? AS_RECORDED : passingParsed(real.schema)),
    // A recorded error is not of its own class, and the recording says whether it was worth another try.
    retryWhen: real.retryWhen && ((error) => player.threw(error) || (real.retryWhen?.(error) ?? true)),
  };
}

/** The same workflow, in which all that would reach the world is answered by a player. */
export function withStandIns(workflow: Workflow, player: Player): Workflow<unknown> {
  const definition = definitionOf(workflow);
  const code = definition.plan.flows.map((flow, place) =>
    flow.nodes.map((node, index) => {
      const real = known(definition.code[place]?.[index], "a node's code");
      return place + index === 0 ? { ...real, schema: AS_RECORDED } : codeOn(player, flow, node, real);
    }),
  );
  return asWorkflow({ ...definition, code }) as Workflow as Workflow<unknown>;
}
