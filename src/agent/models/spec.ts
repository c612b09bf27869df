import { KeelsonError } from "../../core/error.ts";
import type { Model } from "../../ports/model.ts";

/** A model, and the credentials that it uses, by the name of their environment variable. */
export interface Resolved {
  model: Model;
  secrets: Record<string, string>;
  /** Where its key comes from, for the message when the key is refused. */
  keyVariable: string;
}

interface Provider {
  keyVariable: string;
  load(apiKey: string): Promise<(id: string) => Model>;
}

const PROVIDERS: Record<string, Provider> = {
  openai: {
    keyVariable: "OPENAI_API_KEY",
    load: async (apiKey) => (await import("@ai-sdk/openai")).createOpenAI({ apiKey }),
  },
  anthropic: {
    keyVariable: "ANTHROPIC_API_KEY",
    load: async (apiKey) => (await import("@ai-sdk/anthropic")).createAnthropic({ apiKey }),
  },
  google: {
    keyVariable: "GOOGLE_GENERATIVE_AI_API_KEY",
    load: async (apiKey) => (await import("@ai-sdk/google")).createGoogleGenerativeAI({ apiKey }),
  },
};

const URL_KEY_VARIABLE = "KEELSON_MODEL_KEY";
const FORMS =
  "openai:NAME, anthropic:NAME, google:NAME, or an OpenAI-compatible URL such as http://localhost:11434/v1#NAME";
/** Local servers are given placeholders such as "ollama", which are ordinary words and no secret. */
const MIN_KEY_LENGTH = 12;

function secretsOf(variable: string): Record<string, string> {
  const key = process.env[variable] ?? "";
  return key.length >= MIN_KEY_LENGTH ? { [variable]: key } : {};
}

/** Makes the model that a spec names. It loads that provider's package alone, and calls nothing. */
export async function resolveModel(spec: string): Promise<Resolved> {
  if (/^https?:\/\//i.test(spec) && URL.canParse(spec)) return compatibleModel(new URL(spec));
  const [, name = "", id] = /^(\w+):(.+)$/.exec(spec) ?? [];
  const provider = Object.hasOwn(PROVIDERS, name) ? PROVIDERS[name] : undefined;
  if (!provider || !id)
    throw new KeelsonError("invalid_option", `${JSON.stringify(spec)} is not a model. Use ${FORMS}.`);
  const apiKey = process.env[provider.keyVariable];
  if (!apiKey)
    throw new KeelsonError("invalid_option", `The model ${spec} needs a key. Set ${provider.keyVariable}.`);
  return {
    model: (await provider.load(apiKey))(id),
    secrets: secretsOf(provider.keyVariable),
    keyVariable: provider.keyVariable,
  };
}

async function compatibleModel(url: URL): Promise<Resolved> {
  if (url.username || url.password || url.search) {
    throw new KeelsonError(
      "invalid_option",
      `A model's URL is stored with the run, so it may hold no credentials or query. Set ${URL_KEY_VARIABLE} instead.`,
    );
  }
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const provider = createOpenAICompatible({
    name: "compatible",
    baseURL: url.origin + (url.pathname === "/" ? "/v1" : url.pathname),
    apiKey: process.env[URL_KEY_VARIABLE],
    includeUsage: true,
    supportsStructuredOutputs: true,
  });
  // A server that holds one model, as llama.cpp does, answers to any name.
  return {
    model: provider(decodeURIComponent(url.hash.slice(1)) || "default"),
    secrets: secretsOf(URL_KEY_VARIABLE),
    keyVariable: URL_KEY_VARIABLE,
  };
}
