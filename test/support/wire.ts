import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** A server whose responses a test writes byte by byte, for what a well-behaved mock cannot get wrong. */
export async function wireServer(respond) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const chunks = await request.toArray();
    requests.push({
      at: Date.now(),
      headers: request.headers,
      body: JSON.parse(String(Buffer.concat(chunks))),
    });
    const write = (text) =>
      (response.headersSent
        ? response
        : response.writeHead(200, { "content-type": "text/event-stream" })
      ).write(text);
    const send = (...events) => {
      for (const event of events.flat())
        write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
      return response;
    };
    const refuse = (status, headers = {}) =>
      response.writeHead(status, headers).end(JSON.stringify({ error: { message: `status ${status}` } }));
    respond({ send, write, refuse, response, count: requests.length, body: requests.at(-1).body });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, requests, spec: `${url}/v1#wired` };
}

const choice = (delta, finish_reason = null, usage?) => ({
  id: "c",
  choices: [{ index: 0, delta, finish_reason }],
  usage,
});

/** OpenAI's chat completion chunks. */
export const chat = {
  text: (content) => choice({ content }),
  call: (name, input, index = 0) =>
    choice({
      tool_calls: [{ index, id: `call_${index}`, type: "function", function: { name, arguments: input } }],
    }),
  finish: (reason = "stop", usage = { prompt_tokens: 10, completion_tokens: 5 }) => choice({}, reason, usage),
};

const DELTAS = {
  text: ({ text }) => [{ type: "text_delta", text }],
  thinking: ({ thinking, signature }) => [
    { type: "thinking_delta", thinking },
    { type: "signature_delta", signature },
  ],
  tool_use: ({ input }) => [{ type: "input_json_delta", partial_json: JSON.stringify(input) }],
  redacted_thinking: () => [],
};
const EMPTY = { text: { text: "" }, thinking: { thinking: "" }, tool_use: { input: {} } };

/** Anthropic's events for a message of these blocks. The last two carry its finish. */
export function anthropicEvents(blocks, usage = { input_tokens: 10 }) {
  const stop_reason = blocks.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
  return [
    {
      type: "message_start",
      message: { id: "m", model: "claude-sonnet-4-5", role: "assistant", content: [], usage },
    },
    ...blocks.flatMap((block, index) => [
      { type: "content_block_start", index, content_block: { ...block, ...EMPTY[block.type] } },
      ...DELTAS[block.type](block).map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 50 } },
    { type: "message_stop" },
  ];
}

export function geminiChunk(parts, finishReason?, usageMetadata?) {
  return { candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata };
}
