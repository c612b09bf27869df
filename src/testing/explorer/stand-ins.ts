import { storeOutput } from "../../agent/governor/output.ts";
import { type Call, resultOf } from "../../agent/tools/flows.ts";
import { McpServer } from "../../agent/tools/mcp.ts";
import type { Flow, PlanNode } from "../../core/plan.ts";
import type { Context } from "../../graph/context.ts";
import { type Effect, Rejected } from "../../graph/effect.ts";
import type { NodeCode, ScopeView } from "../../graph/program.ts";
import type { Post } from "../../ports/post.ts";
import { digestOf } from "../../values/digest.ts";
import type { Option } from "./choices.ts";
import type { Outside } from "./outside.ts";
import { spellChange } from "./samples.ts";
import type { Deed, Take } from "./take.ts";

const SENDS = {
  refused: "the target refuses it",
  unreachable: "the target cannot be reached",
  dropped: "the request is lost on its way",
  lost: "it lands, and its response is lost",
  late: "it times out, and lands after that",
  diesBefore: "the worker dies just before the call",
  diesAfter: "it lands, and the worker dies",
};
const SEND_OPTIONS = Object.entries(SENDS).map(
  ([name, what]): Option => ({ what, lasts: ["unreachable", "dropped", "lost"].includes(name) }),
);
const BLANK_RECEIPT = { id: "stand-in" };
const BLANK_OUTPUTS = ["A stand-in's result.", ""];

export function spellStandIn(standIn: unknown, index: number): string {
  const plain = typeof standIn !== "function" && !(standIn instanceof Error) && standIn !== undefined;
  const said =
    standIn instanceof Error
      ? `throws ${standIn.message}`
      : plain
        ? spellChange({ path: [], value: standIn })
        : "";
  return `stand-in ${index + 1}${said && ` (${said})`}`;
}

export async function givenBy(standIn: unknown, ...given: unknown[]): Promise<unknown> {
  const value: unknown = typeof standIn === "function" ? await standIn(...given) : standIn;
  if (value instanceof Error) throw value;
  return value;
}

/** One of a node's stand-ins: the first, unless a surprise picks another. */
function choose(take: Take, standIns: readonly unknown[], ...given: unknown[]): Promise<unknown> {
  const options = standIns.map((each, index) => ({
    what: `it gives ${spellStandIn(each, index)}`,
    steers: true,
    lasts: true,
  }));
  const chosen = take.pick("result", options.slice(1));
  return givenBy(
    standIns[
      Math.max(
        0,
        options.findIndex(({ what }) => what === chosen),
      )
    ],
    ...given,
  );
}

function effectFor(take: Take, outside: Outside, real: Effect<unknown>, isTool: boolean): Effect<unknown> {
  const { cast, place } = take;
  const isReal = cast.isReal(place.names);
  const standIns = cast.standInsFor(place.names) ?? [BLANK_RECEIPT];
  const receipt = async (payload: unknown, context: Context): Promise<unknown> => {
    const value = await choose(take, standIns, payload);
    return isTool ? storeOutput(value, context) : value;
  };
  const landing =
    (payload: unknown, key: string): Deed =>
    (take, outside) => {
      const deduplicates =
        (typeof real.idempotent === "function" ? real.idempotent(payload) : real.idempotent) === true;
      // A model that asks for one thing twice has been given it twice, which only an invariant can forbid.
      if (!isReal && !isTool && !(deduplicates && outside.keys.has(key)))
        outside.noteWrite(take, `"${place.names.at(-1)}"`, digestOf(payload));
      outside.land(take, key, payload, deduplicates);
    };
  const send: Effect<unknown>["send"] = async (payload, context) => {
    cast.notes.add(
      `The code of "${place.names.at(-1)}" did not run, so what it says of retries was taken on trust. To test that, name it in real.`,
    );
    const fate = take.pick("send", SEND_OPTIONS);
    if (fate === SENDS.refused) throw new Rejected("The target refused it.");
    if (fate === SENDS.unreachable) throw new Rejected("The target cannot be reached.", { retryable: true });
    if (fate === SENDS.dropped) throw new Error("No response came.");
    if (fate === SENDS.diesBefore) take.die();
    const value = await receipt(payload, context);
    const land = landing(payload, context.key);
    const later: Deed = (late, world) => {
      late.landsLate = () => land(late, world);
    };
    const deed = fate === SENDS.late ? later : land;
    take.conduct.steps.push(deed);
    deed(take, outside);
    if (fate === SENDS.diesAfter) take.die();
    if (fate === SENDS.lost) throw new Error("No response came.");
    return value;
  };
  const sendForReal: Effect<unknown>["send"] = async (payload, context) => {
    try {
      const value = await real.send(payload, context);
      take.wrote ||= !take.dead;
      return value;
    } finally {
      if (take.wrote) landing(payload, context.key)(take, outside);
    }
  };
  const lookup: Effect<unknown>["lookup"] = async (payload, context) => {
    if (take.pick("lookup", [{ what: "the look-up fails", lasts: true }]))
      throw new Error("No response came.");
    if (!outside.keys.has(context.key)) return { status: "not_found" };
    return { status: "found", value: await receipt(payload, context) };
  };
  const authorize: Effect<unknown>["authorize"] = (request, context) =>
    !take.pick("authorize", [{ what: "permission is withdrawn", lasts: true }]) &&
    (!isReal || (real.authorize?.(request, context) ?? true));
  return {
    ...real,
    send: isReal ? sendForReal : send,
    lookup: real.lookup && (isReal ? real.lookup : lookup),
    authorize: real.authorize && authorize,
  };
}

/** A node's code, with whatever would reach the world taken out of it. */
export function codeFor(take: Take, outside: Outside, flow: Flow, node: PlanNode, real: NodeCode): NodeCode {
  const { cast, place } = take;
  const part = flow.agent?.part;
  if (real.effect) return { ...real, effect: effectFor(take, outside, real.effect, part === "effect") };
  if (cast.isReal(place.names)) return real;
  if (place.role === "evidence") {
    const option = { what: "the acceptance check finds nothing", lone: place.failsForGood, lasts: true };
    return { ...real, check: () => !take.pick("evidence", [option]) };
  }
  const standIns = cast.standInsFor(place.names);
  if (part === "read" && node.kind === "step") {
    const run = async ({ input }: ScopeView, context: Context): Promise<unknown> =>
      resultOf(input as Call, await choose(take, standIns ?? BLANK_OUTPUTS, (input as Call).input), context);
    return { ...real, run };
  }
  if (!standIns || part) return real;
  if (real.inline) return { ...real, inline: (input, scope) => choose(take, standIns, scope, input) };
  return { ...real, run: (scope) => choose(take, standIns, scope) };
}

/** Mailboxes that take every task and run none, and notes that are always empty. */
export function postFor(take: Take, outside: Outside): Post {
  const notes = async (): ReturnType<Post["notes"]> => ({ version: 0, role: "", state: {}, decisions: [] });
  const hand: Post["hand"] = async (mailbox, input, { key, budget = {}, escrow }) => {
    take.conduct.touched = true;
    const created = !outside.keys.has(key);
    if (created) await escrow(budget);
    outside.land(take, key, { mailbox, input }, true);
    return { id: `run_${key}`, created };
  };
  return { hand, notes, changeNotes: notes };
}

/** A pool that holds a stand-in for every MCP server, with the tools that its options name. */
export class Pool extends Map<object, { close(): unknown }> {
  override has(key: object): boolean {
    return key instanceof McpServer || super.has(key);
  }

  override get(key: object): { close(): unknown } | undefined {
    if (!(key instanceof McpServer)) return super.get(key);
    const { only, reads } = key.options;
    const tools = (only ?? [...(reads ?? ["look"]), "change"]).map((name) => ({
      name,
      inputSchema: { type: "object" },
      annotations: { readOnlyHint: !only && name === "look" },
    }));
    const client = {
      listTools: async () => ({ tools }),
      callTool: async () => ({ content: [{ type: "text", text: BLANK_OUTPUTS[0] }] }),
    };
    const connection = {
      request: (_: Context, send: (to: object) => unknown) => send(client),
      close: () => {},
    };
    return connection;
  }
}
