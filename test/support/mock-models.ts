import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";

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
  onTestFinished(() => server.stop());
  return { server, requests, url: server.url, spec: `${server.url}/v1#scripted` };
}

/** The tool results in a request, as the model sees them. */
export function resultsIn(request) {
  return request.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
}
