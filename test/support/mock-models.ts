import { AsyncLocalStorage } from "node:async_hooks";
import { IncomingMessage } from "node:http";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { LLMock } from "@copilotkit/aimock";
import { tool } from "keelson";
import { onTestFinished } from "vitest";
import { z } from "zod";

// Each mock server makes an AsyncLocalStorage for its requests, and leaves it on. Before Node 24, every promise in
// the process then pays for every server that there has been. These are the ones that are on.
const requestScopes = new Set<AsyncLocalStorage<unknown>>();
const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (store, ...rest) {
  if (store instanceof IncomingMessage) requestScopes.add(this);
  return run.call(this, store, ...rest);
};

async function stop(server) {
  await server.stop();
  for (const scope of requestScopes) scope.disable();
  requestScopes.clear();
}

export function calls(...list) {
  return {
    toolCalls: list.map(([name, input]) => ({
      name,
      arguments: typeof input === "string" ? input : JSON.stringify(input),
    })),
  };
}

export function says(answer) {
  return { content: typeof answer === "string" ? answer : JSON.stringify(answer) };
}

/**
 * A server that speaks the providers' wire formats. `script` is given each request, in OpenAI's form,
 * and the number of replies that the request already holds.
 */
export async function mockModels(script) {
  const server = new LLMock({ port: 0, host: "127.0.0.1", logLevel: "silent" });
  const requests = [];
  server.addFixture({
    match: { predicate: () => true },
    response: (request) => {
      requests.push(request);
      return script(request, request.messages.filter(({ role }) => role === "assistant").length);
    },
  });
  await server.start();
  onTestFinished(() => stop(server));
  return { server, requests, url: server.url, spec: `${server.url}/v1#scripted` };
}

/** The tool results in a request, as the model sees them. */
export function resultsIn(request) {
  return request.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
}

/** Plays `replies` in order by the number of replies so far, repeating the last. */
export function inTurns(...replies) {
  return (_, turn) => replies[Math.min(turn, replies.length - 1)];
}

export const PROVIDERS = {
  openai: (url) => createOpenAI({ baseURL: `${url}/v1`, apiKey: "test" })("gpt-4o"),
  "openai chat": (url) => createOpenAI({ baseURL: `${url}/v1`, apiKey: "test" }).chat("gpt-4o"),
  anthropic: (url) => createAnthropic({ baseURL: `${url}/v1`, apiKey: "test" })("claude-sonnet-4-5"),
  google: (url) => createGoogleGenerativeAI({ baseURL: `${url}/v1beta`, apiKey: "test" })("gemini-2.5-flash"),
};

export function reading(execute, more = {}) {
  return tool({
    kind: "read",
    description: "Looks.",
    input: z.object({ q: z.string().optional() }),
    execute,
    ...more,
  });
}

export function writing(execute, more = {}) {
  return tool({ description: "Writes.", input: z.object({ to: z.string().optional() }), execute, ...more });
}
