import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { MeteredModel, Model } from "../../ports/model.ts";

/** What Anthropic's package sets aside when thinking is enabled with no budget. */
const USUAL_THINKING_TOKENS = 1024;
/** Reservations are rounded up to this. */
const LEAST_USD = 1e-6;

export interface Funds {
  tokens: number;
  usd: number;
}

/** The output that a call may use on top of `maxOutputTokens`: Anthropic's package adds the thinking budget to it. */
export function thinkingTokens(
  { provider, modelId }: Pick<Model, "provider" | "modelId">,
  providerOptions: LanguageModelV3CallOptions["providerOptions"] = {},
): number {
  const [own = provider] = provider.split(".");
  // The options of a list of models hold those of every provider in it.
  const shared = /anthropic|claude/.test(`${provider} ${modelId}`) ? providerOptions.anthropic : undefined;
  const { type, budgetTokens } = Object(providerOptions[own]?.thinking ?? shared?.thinking);
  return type === "enabled" ? Number(budgetTokens ?? USUAL_THINKING_TOKENS) : 0;
}

/** Works out what one model's calls take from a budget, whose tokens and money are separate limits. */
export class Tariff {
  readonly #usdPerInput: number;
  readonly #usdPerOutput: number;
  readonly #thinking: number;

  private constructor(usdPerInput: number, usdPerOutput: number, thinking: number) {
    this.#usdPerInput = usdPerInput;
    this.#usdPerOutput = usdPerOutput;
    this.#thinking = thinking;
  }

  /** Prices may rise with the size of a prompt, so these are the ones for `input` tokens. */
  static async at(input: number, thinking: number, priceOf: MeteredModel["priceOf"]): Promise<Tariff> {
    const prompt = (await priceOf({ input, output: 0 })) ?? 0;
    const both = (await priceOf({ input, output: 1000 })) ?? 0;
    return new Tariff(prompt / (input || 1), (both - prompt) / 1000, thinking);
  }

  /** What would be left after a call. */
  after({ tokens, usd }: Funds, input: number, output: number): Funds {
    const written = output + this.#thinking;
    return {
      tokens: tokens - input - written,
      usd: usd - input * this.#usdPerInput - written * this.#usdPerOutput - LEAST_USD,
    };
  }

  longestReply(funds: Funds, input: number): number {
    return most(this.after(funds, input, 0), this.#usdPerOutput);
  }

  longestPrompt(funds: Funds, output: number): number {
    return most(this.after(funds, 0, output), this.#usdPerInput);
  }
}

function most({ tokens, usd }: Funds, usdEach: number): number {
  return Math.floor(Math.min(tokens, usdEach > 0 ? usd / usdEach : Infinity));
}
