import { KeelsonError } from "../core/error.ts";
import type { Context } from "../graph/context.ts";
import type { MeteredModel } from "../ports/model.ts";
import { type AnswerForm, answerFormOf, FORMAT_REQUEST, readAnswer } from "./answer.ts";
import { readablesOf } from "./governor/govern.ts";
import { OUTPUT_TOOLS } from "./governor/output-tools.ts";
import { fitWindow } from "./governor/window.ts";
import type { Message, ReplyPart } from "./message.ts";
import { Tariff, thinkingTokens } from "./models/afford.ts";
import { inDialect } from "./models/dialect.ts";
import { tokensIn } from "./models/estimate.ts";
import { prepare } from "./models/metered.ts";
import type { AgentOptions } from "./options.ts";
import { type Progress, type Reply, resultsIn } from "./progress.ts";
import { PromptWriter } from "./prompt.ts";
import { readReply } from "./read-reply.ts";
import { type Limits, type Room, sparingRoom, wholeRoom } from "./room.ts";
import type { Call } from "./tools/flows.ts";
import { REFUSED } from "./tools/registry.ts";
import type { Toolbox } from "./tools/toolbox.ts";

const LAST_WORD: Message = {
  role: "user",
  content: "There is no more room for tools. Give your best answer now, and say what is unfinished.",
  note: true,
};

/** Makes an agent's model call for one turn, and checks what comes back. */
export class Replier {
  readonly #name: string;
  readonly #options: AgentOptions<never, unknown, unknown>;
  readonly #limits: Limits;
  readonly #toolbox: Toolbox;
  #form?: AnswerForm;

  constructor(
    name: string,
    options: AgentOptions<never, unknown, unknown>,
    limits: Limits,
    toolbox: Toolbox,
  ) {
    this.#name = name;
    this.#options = options;
    this.#limits = limits;
    this.#toolbox = toolbox;
  }

  async reply(progress: Progress, context: Context): Promise<Reply> {
    const { output, settings, stream = true } = this.#options;
    const model = await this.#model(context);
    this.#form ??= output && (await answerFormOf(output, `The output of "${this.#name}"`));
    const format = this.#form && FORMAT_REQUEST + JSON.stringify(this.#form.told);
    const instructions = [this.#options.instructions, format].filter(Boolean).join("\n\n");

    const history = progress.transcript.toArray();
    const everyTool = await this.#toolbox.offers(progress.listed.toArray(), true);
    const fixed = tokensIn(instructions) + (everyTool.length > 0 ? tokensIn(everyTool) : 0);
    let window = fitWindow(history, this.#limits.contextTokens - fixed);
    const room = await this.#room(progress, model, fixed + window.tokens, context);
    if (room.last)
      window = fitWindow(
        [...history, LAST_WORD],
        Math.min(this.#limits.contextTokens, room.promptTokens) - fixed,
      );
    const hidesSomething =
      window.shortened ||
      resultsIn(history).some(
        (result) => result.shown.includes('[Stored as "') || readablesOf(result).size > 1,
      );
    const tools = hidesSomething ? everyTool : await this.#toolbox.offers(progress.listed.toArray(), false);
    // Many models stop calling tools once they are told a format, so with tools it is told only to mend an answer.
    const mending = progress.repairs > 0 && history.at(-1)?.role === "user";
    const formatted = this.#form && (tools.length === 0 || mending || room.last);
    const { stream: parts } = await model.doStream({
      ...settings,
      prompt: await new PromptWriter(model.specificationVersion, context).write(
        instructions,
        window.messages,
      ),
      maxOutputTokens: room.outputTokens,
      toolChoice: tools.length > 0 && (room.last || formatted) ? { type: "none" } : undefined,
      ...inDialect(model, tools, formatted ? this.#form?.told : undefined, settings?.providerOptions),
    });
    const raw = await readReply(parts, context, stream);

    const said = room.last ? raw.parts.filter(({ type }) => type !== "tool-call") : raw.parts;
    const calls = await this.#checkCalls(said, progress, history, room.calls, context);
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
  async #room({ turn }: Progress, model: MeteredModel, input: number, context: Context): Promise<Room> {
    const { lastAnswer, settings } = this.#options;
    const left = await prepare(model, context);
    if (!lastAnswer) return wholeRoom(this.#limits);
    const tariff = await Tariff.at(input, thinkingTokens(model, settings?.providerOptions), model.priceOf);
    return sparingRoom(this.#limits, turn, input, left, tariff);
  }

  /** Checks each call, and leaves its part holding the arguments as a value. */
  async #checkCalls(
    parts: ReplyPart[],
    { shared, listed }: Progress,
    history: Message[],
    allowed: number,
    context: Context,
  ): Promise<Call[]> {
    const calls: Call[] = [];
    for (const part of parts) {
      if (part.type !== "tool-call") continue;
      const handle = `out-${history.length}-${calls.length + 1}`;
      if (!part.id || calls.some(({ id }) => id === part.id)) part.id = handle;
      const { raw, ...checked } = await this.#toolbox.check(part.tool, String(part.input), listed.toArray());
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
        if (!call.about)
          Object.assign(call, {
            route: REFUSED,
            problem: `No output is stored as ${JSON.stringify(wanted)}.`,
          });
      }
      if (calls.length >= allowed)
        Object.assign(call, { route: REFUSED, problem: "The budget has no room for this call." });
      part.input = raw;
      context.emit({ type: "tool-call", id: handle, tool: part.tool, input: raw });
      calls.push(call);
    }
    return calls;
  }
}
