import { KeelsonError } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import type { MeteredModel } from "../ports/model.ts";
import { type AnswerForm, answerFormOf, FORMAT_REQUEST, readAnswer } from "./answer.ts";
import { readablesOf } from "./governor/govern.ts";
import { OUTPUT_TOOLS } from "./governor/output-tools.ts";
import { fitWindow } from "./governor/window.ts";
import type { Message, ReplyPart } from "./message.ts";
import { Tariff, thinkingTokens } from "./models/afford.ts";
import { inDialect, systemFor } from "./models/dialect.ts";
import { tokensIn } from "./models/estimate.ts";
import { prepare } from "./models/metered.ts";
import type { AgentOptions } from "./options.ts";
import { type Progress, type Reply, resultsIn } from "./progress.ts";
import { PromptWriter } from "./prompt.ts";
import { readReply } from "./read-reply.ts";
import { type Limits, type Room, sparingRoom, wholeRoom } from "./room.ts";
import type { AgentTurn, Helm } from "./steering.ts";
import type { Call } from "./tools/flows.ts";
import { type Offer, REFUSED } from "./tools/registry.ts";
import type { Toolbox } from "./tools/toolbox.ts";
import { type AgentSight, inView, tokensInView, WHOLE_VIEW } from "./view.ts";

const LAST_WORD = "There is no more room for tools. Give your best answer now, and say what is unfinished.";

/** The part of the instructions that is marked for caching, and the rest. */
type System = [cached: string, rest: string];

function noteOf(content: string | undefined): Message[] {
  return content ? [{ role: "user", content, note: true }] : [];
}

function fixedTokensOf(instructions: System, tools: readonly Offer[]): number {
  return tokensIn(instructions.join("")) + (tools.length > 0 ? tokensIn(tools) : 0);
}

/** Makes an agent's model call for one turn, and checks what comes back. */
export class Replier {
  readonly #name: string;
  readonly #options: AgentOptions<never, unknown, unknown>;
  readonly #limits: Limits;
  readonly #toolbox: Toolbox;
  readonly #helm: Helm;
  #form?: AnswerForm;

  constructor(
    name: string,
    options: AgentOptions<never, unknown, unknown>,
    limits: Limits,
    toolbox: Toolbox,
    helm: Helm,
  ) {
    this.#name = name;
    this.#options = options;
    this.#limits = limits;
    this.#toolbox = toolbox;
    this.#helm = helm;
  }

  /** What a reshaping is given before a turn. */
  async sight(progress: Progress): Promise<AgentSight> {
    const { transcript, view = WHOLE_VIEW } = progress;
    const tools = await this.#toolbox.offers(progress.listed.toArray(), true);
    const fixedTokens = fixedTokensOf(await this.#instructions(progress), tools);
    const tokens = fixedTokens + tokensInView(transcript.toArray(), view);
    return { transcript, view, tokens, fixedTokens, contextTokens: this.#limits.contextTokens };
  }

  async reply(progress: Progress, context: Context): Promise<Reply> {
    const { output, settings, stream = true, lastAnswer } = this.#options;
    const { view = WHOLE_VIEW, shared } = progress;
    const model = await this.#model(context);
    const instructions = await this.#instructions(progress);
    const history = progress.transcript.toArray();
    const listed = progress.listed.toArray();
    const turn = {
      number: progress.turn,
      messages: history,
      tools: await this.#toolbox.facts(listed),
      shared,
    };
    const { tools: chosen, note, halt } = await this.#helm.advise(turn, context);
    if (halt !== undefined && !lastAnswer)
      throw new KeelsonError("repairs_exhausted", `"${this.#name}" was stopped: ${halt}`, {
        details: { halt },
      });

    const isOffered = (name: string): boolean =>
      !chosen || chosen.includes(name) || Object.hasOwn(OUTPUT_TOOLS, name);
    const everyTool = (await this.#toolbox.offers(listed, true)).filter(({ name }) => isOffered(name));
    const fixed = fixedTokensOf(instructions, everyTool) + tokensInView([], view);
    const shown = [...inView(history, view), ...noteOf(note)];
    let window = fitWindow(shown, this.#limits.contextTokens - fixed);
    const room = await this.#room(progress, model, fixed + window.tokens, halt !== undefined, context);
    if (room.last)
      window = fitWindow(
        [...inView(history, view), ...noteOf(LAST_WORD)],
        Math.min(this.#limits.contextTokens, room.promptTokens) - fixed,
      );
    const hidesSomething =
      window.shortened ||
      view !== WHOLE_VIEW ||
      resultsIn(history).some(
        (result) => result.shown.includes('[Stored as "') || readablesOf(result).size > 1,
      );
    const tools = everyTool.filter(({ name }) => hidesSomething || !Object.hasOwn(OUTPUT_TOOLS, name));
    // Many models stop calling tools once they are told a format, so with tools it is told only to mend an answer.
    const mending = progress.repairs > 0 && history.at(-1)?.role === "user";
    const formatted = this.#form && (tools.length === 0 || mending || room.last);
    const { stream: parts } = await model.doStream({
      ...settings,
      prompt: await new PromptWriter(model.specificationVersion, context).write(
        systemFor(model, ...instructions),
        [...noteOf(view.note), ...window.messages],
      ),
      maxOutputTokens: room.outputTokens,
      toolChoice: tools.length > 0 && (room.last || formatted) ? { type: "none" } : undefined,
      ...inDialect(model, tools, formatted ? this.#form?.told : undefined, settings?.providerOptions),
    });
    const raw = await readReply(parts, context, stream);

    const said = room.last ? raw.parts.filter(({ type }) => type !== "tool-call") : raw.parts;
    const calls = await this.#checkCalls(said, progress, turn, { calls: room.calls, isOffered }, context);
    if (calls.length > 0) return { parts: said, calls };
    const text = said.map((part) => (part.type === "text" ? part.text : "")).join("");
    if (raw.finish === "length") {
      const message = `The reply of "${this.#name}" reached its limit of output tokens. Raise maxOutputTokens, or the budget.`;
      throw new KeelsonError("output_limit", message, { details: { text } });
    }
    if (raw.finish === "content-filter") {
      throw new KeelsonError(
        "model_unavailable",
        `The provider's filter stopped the reply of "${this.#name}".`,
        { details: { retryable: false } },
      );
    }
    const drew = !output && said.some(({ type }) => type === "file");
    const answer = drew ? { value: text } : await readAnswer(text, this.#form);
    return {
      parts: said,
      calls,
      ...("value" in answer ? { answer: { value: answer.value, cutShort: room.last } } : answer),
    };
  }

  async #instructions(progress: Progress): Promise<System> {
    const { output, instructions } = this.#options;
    this.#form ??= output && (await answerFormOf(output, `The output of "${this.#name}"`));
    const format = this.#form && FORMAT_REQUEST + JSON.stringify(this.#form.told);
    const given = (typeof instructions === "function" ? progress.instructions : instructions) ?? "";
    const { stable = "", varying } = typeof given === "string" ? { varying: given } : given;
    return [stable, [varying, format].filter(Boolean).join("\n\n")];
  }

  async #model(context: Context): Promise<MeteredModel> {
    const model =
      this.#options.model === undefined ? context.model : await context.meter(this.#options.model);
    if (model) return model;
    throw new KeelsonError(
      "invalid_option",
      `"${this.#name}" has no model. Pass --model, or set model on it or on the runtime.`,
    );
  }

  /** Also settles which model of a list takes this turn. */
  async #room(
    { turn }: Progress,
    model: MeteredModel,
    input: number,
    halted: boolean,
    context: Context,
  ): Promise<Room> {
    const { lastAnswer, settings } = this.#options;
    const left = await prepare(model, context);
    if (!lastAnswer) return wholeRoom(this.#limits);
    const tariff = await Tariff.at(input, thinkingTokens(model, settings?.providerOptions), model.priceOf);
    return sparingRoom(this.#limits, halted ? Infinity : turn, input, left, tariff);
  }

  /** Checks each call, and leaves its part holding the arguments as a value. */
  async #checkCalls(
    parts: ReplyPart[],
    { shared, listed, view }: Progress,
    turn: AgentTurn,
    allowed: { calls: number; isOffered: (name: string) => boolean },
    context: Context,
  ): Promise<Call[]> {
    const { messages: history } = turn;
    const calls: Call[] = [];
    for (const part of parts) {
      if (part.type !== "tool-call") continue;
      const handle = `out-${history.length}-${calls.length + 1}`;
      if (!part.id || calls.some(({ id }) => id === part.id)) part.id = handle;
      const { raw, ...checked } = await this.#toolbox.check(
        part.tool,
        String(part.input),
        listed.toArray(),
        allowed.isOffered,
      );
      const call: Call = {
        id: part.id,
        tool: part.tool,
        handle,
        maxBytes: this.#limits.maxResultBytes,
        shared,
        ...checked,
      };
      if (Object.hasOwn(OUTPUT_TOOLS, call.route)) {
        const wanted: unknown = Object(raw).handle;
        call.about = resultsIn(history)
          .map((result) => readablesOf(result).get(String(wanted)))
          .find(Boolean);
        call.about ??= view?.stored?.toArray().find((each) => each.handle === wanted)?.artifact;
        if (!call.about)
          Object.assign(call, {
            route: REFUSED,
            problem: `No output is stored as ${JSON.stringify(wanted)}.`,
          });
      }
      if (calls.length >= allowed.calls)
        Object.assign(call, { route: REFUSED, problem: "The budget has no room for this call." });
      if (call.route !== REFUSED) {
        const after = calls.flatMap(({ route, tool }) => (route === REFUSED ? [] : tool));
        const problem = await this.#helm.objection({ tool: part.tool, input: raw, after }, turn, context);
        if (problem !== undefined) Object.assign(call, { route: REFUSED, problem });
      }
      part.input = raw;
      context.emit({ type: "tool-call", id: handle, tool: part.tool, input: raw });
      calls.push(call);
    }
    return calls;
  }
}
