import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { DefaultChatTransport, readUIMessageStream } from "ai";
import {
  agent,
  conversation,
  createRuntime,
  generate,
  thread,
  tool,
  uiMessageResponse,
  workflow,
} from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { calls, inTurns, mockModels, reading, resultsIn, says, writing } from "../support/mock-models.ts";
import { keelson } from "../support/processes.ts";
import { gate, open, scratch, scratchDb, untilAborted } from "../support/scratch.ts";
import { chat, wireServer } from "../support/wire.ts";

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

describe("streams", () => {
  test("tokens reach a reader in another runtime while the model is still writing", async () => {
    const heard = gate();
    const { spec } = await wireServer(
      ({ send }) =>
        send(chat.text("first ")) && heard.then(() => send(chat.text("second"), chat.finish()).end()),
    );
    const db = scratchDb();
    const id = await (await open({ db, model: spec })).start(agent("a"), "go");
    const texts = [];
    for await (const item of (await open({ db })).stream(id))
      if (item.type === "text") heard.open(texts.push(item.text));
    expect(texts).toEqual(["first ", "second"]);
  });

  test("resumed from any cursor, a stream has no gap and no repeat", async () => {
    const { spec } = await mockModels(
      inTurns({ ...calls(["find", {}]), reasoning: "Let me look." }, says("A long answer. ".repeat(30))),
    );
    const flow = workflow("flow")
      .step("note", (_, { emit }) => emit({ type: "data", data: { at: new Date(0) } }))
      .child("said", agent("a", { tools: { find: reading(() => "found") } }))
      .done(({ said }) => said.output);
    const runtime = await open({ model: spec });
    const id = await runtime.start(flow, "go");
    const items = await all(runtime.stream(id));
    expect([...new Set(items.map(({ type }) => type))]).toEqual([
      "event",
      "data",
      "reasoning",
      "tool-call",
      "tool-result",
      "text",
    ]);
    expect(items.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("")).toBe(
      (await runtime.show(id)).output,
    );
    for (const [index, { cursor }] of items.entries())
      expect(await all(runtime.stream(id, { cursor }))).toEqual(items.slice(index + 1));
    expect(await all(runtime.stream(`${id}/said`))).toEqual(
      items.filter(({ run }) => run.startsWith(`${id}/said`)),
    );
    await expect(all(runtime.stream(id, { cursor: "999.0" }))).rejects.toMatchObject({
      code: "invalid_option",
    });
  });

  test("the transport behind useChat reads a run as one message, with its tools and what it waits for", async () => {
    const { spec } = await mockModels(
      inTurns({ ...calls(["find", { q: "x" }], ["pay", {}]), content: "Looking." }, says("All done.")),
    );
    const runtime = await open({ model: spec });
    const helper = agent("helper", {
      tools: { find: reading(() => "found"), pay: writing(() => "paid", { review: true }) },
      evidence: () => true,
    });
    const id = await thread(runtime, helper, "chat-1").start("Hello");
    const transport = new DefaultChatTransport({ fetch: async () => uiMessageResponse(runtime, id) });
    const read = async () =>
      (
        await all(
          readUIMessageStream({
            stream: await transport.sendMessages({ chatId: "chat-1", messages: [] }),
            terminateOnError: true,
          }),
        )
      ).at(-1);

    const { parts } = await read();
    expect(parts).toMatchObject([
      { type: "text", text: "Looking.", state: "done" },
      { type: "tool-find", state: "output-available", input: { q: "x" }, output: "found" },
      { type: "tool-pay", state: "input-available" },
      { type: "data-waiting", data: [{ kind: "review" }] },
    ]);
    await runtime.approve(parts[3].data[0].id, parts[3].data[0]);
    expect(await read()).toMatchObject({ id, parts: [{}, {}, { output: "paid" }, { text: "All done." }] });
  });
});

describe("the UI message", () => {
  async function partsOf(flow, script) {
    const runtime = await open({ model: (await mockModels(script)).spec });
    const { id } = await runtime.run(flow, "go");
    const transport = new DefaultChatTransport({ fetch: async () => uiMessageResponse(runtime, id) });
    const stream = await transport.sendMessages({ chatId: "c", messages: [] });
    const { parts } = (await all(readUIMessageStream({ stream, terminateOnError: true }))).at(-1);
    return parts.map(({ type, text, output, data }) => [type, text ?? output ?? data]);
  }
  const echo = ({ messages }) => says(`${messages.at(-1).content}!`);

  test("holds an answer that was not streamed, if it is the run's output", async () => {
    const quiet = agent("a", { stream: false, tools: { find: reading(() => "found") } });
    expect(await partsOf(quiet, inTurns(calls(["find", {}]), says("Here.")))).toEqual([
      ["tool-find", "found"],
      ["text", "Here."],
    ]);
    const flow = workflow("flow")
      .child("hidden", generate("hidden", { stream: false }))
      .child("shown", generate("shown", { stream: false }), { input: ({ hidden }) => hidden })
      .done(({ shown }) => shown);
    expect(await partsOf(flow, echo)).toEqual([["text", "go!!"]]);
  });

  test("marks an answer that was sent back as discarded", async () => {
    const typed = agent("a", { output: z.object({ d: z.string() }) });
    expect(await partsOf(typed, inTurns(says({ d: 1 }), says({ d: "x" })))).toEqual([
      ["text", '{"d":1}'],
      ["data-discarded", { parts: 1 }],
      ["text", '{"d":"x"}'],
    ]);
  });

  test("has what an agent says as a tool only as that tool's output", async () => {
    const outer = agent("a", { tools: { ask: tool({ description: "Asks.", workflow: agent("inner") }) } });
    const script = (request, turn) =>
      request.tools ? [calls(["ask", { task: "inner" }]), says("outer")][turn] : echo(request);
    expect(await partsOf(outer, script)).toEqual([
      ["tool-ask", "inner!"],
      ["text", "outer"],
    ]);
  });
});

describe("a conversation", () => {
  test("takes plain messages, whether or not conversation() made it", async () => {
    const { spec, requests } = await mockModels(() => says("ok"));
    const messages = [
      { role: "user", content: "hi" },
      { role: "assistant", content: "yo" },
      { role: "user", content: [{ type: "text", text: "and?" }] },
      { role: "assistant", content: [{ type: "text", text: "so" }] },
      { role: "user", content: "again" },
    ];
    const runtime = await open({ model: spec });
    for (const input of [conversation(messages), { kind: "conversation", messages }]) {
      await runtime.run(agent("a"), input);
      expect(requests.pop().messages.map(({ content }) => content)).toEqual([
        "hi",
        "yo",
        "and?",
        "so",
        "again",
      ]);
    }
  });

  test.each([
    [{ role: "system", content: "Be brief." }, /as instructions/],
    [{ role: "assistant", content: "", tool_calls: [{ id: "c" }] }, /type: "tool-call", id, tool, input/],
    [{ role: "assistant", parts: [{ type: "tool-call", toolCallId: "c" }] }, /type: "tool-call"/],
    [{ role: "tool", content: "42" }, /needs results/],
    [{ role: "user", content: [{ type: "file", mediaType: "image/png", data: "iVBOR" }] }, /data is bytes/],
    [null, /needs a role/],
  ])("refuses %j, saying which message and why", (message, why) => {
    const make = () => conversation([{ role: "user", content: "hi" }, message]);
    expect(make).toThrow("messages[1]");
    expect(make).toThrow(why);
  });
});

describe("threads", () => {
  test("a message that was too large to send is not kept, and hides nothing", async () => {
    const { spec, requests } = await mockModels(() => says("ok"));
    const talk = thread(await open({ model: spec }), agent("a", { contextTokens: 3000 }), "t");
    await talk.send("first");
    expect((await talk.send("x".repeat(20_000))).error.code).toBe("context_overflow");
    await talk.send("third");
    expect(requests[1].messages.map(({ content }) => content)).toEqual(["first", "ok", "third"]);
    expect(await talk.history()).toHaveLength(4);
  });

  test("a thread outlives its runtime, is its own, and takes linear space", async () => {
    const { spec, requests } = await mockModels((_, turn) => says(`${turn} `.repeat(500)));
    const talker = agent("talker", { stream: false });
    const db = scratchDb();
    const sizes = [];
    for (const round of [0, 1]) {
      const runtime = await createRuntime({ db, model: spec });
      for (let n = 0; n < 25; n++) await thread(runtime, talker, "one").send(`message ${25 * round + n}`);
      await runtime.close();
      sizes.push(statSync(db).size);
    }
    expect(
      requests
        .at(-1)
        .messages.filter(({ role }) => role === "user")
        .map(({ content }) => content),
    ).toEqual(Array.from({ length: 50 }, (_, n) => `message ${n}`));
    expect(sizes[1] / sizes[0]).toBeLessThanOrEqual(2.2);
    const runtime = await open({ db });
    expect(
      [await thread(runtime, talker, "one").history(), await thread(runtime, talker, "two").history()].map(
        ({ length }) => length,
      ),
    ).toEqual([100, 0]);
  });

  test("cancelled during one of two tool calls, the next turn has one real and one cancelled result", async () => {
    const { spec, requests } = await mockModels(inTurns(calls(["quick", {}], ["slow", {}]), says("ok")));
    const runtime = await open({ model: spec });
    const tools = { quick: reading(() => "real"), slow: reading((_, { signal }) => untilAborted(signal)) };
    const talk = thread(runtime, agent("a", { tools }), "t");
    const id = await talk.start("first");
    for await (const { type } of runtime.stream(id)) if (type === "tool-result") break;
    await expect(talk.send("too soon")).rejects.toMatchObject({ code: "thread_busy" });
    await runtime.cancel(id);
    expect((await talk.send("second")).output.output).toBe("ok");
    expect(requests[1].messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "tool",
      "user",
    ]);
    expect(resultsIn(requests[1])).toEqual(["real", "Cancelled before it finished."]);
  });

  test("an effect that landed while its turn was being cancelled is not called cancelled", async () => {
    const { spec } = await mockModels(() => calls(["pay", {}]));
    const [called, response] = [gate(), gate()];
    const runtime = await open({ model: spec });
    const talk = thread(
      runtime,
      agent("a", { tools: { pay: writing(() => called.open() || response) }, evidence: () => true }),
      "t",
    );
    const id = await talk.start("pay");
    await called;
    await runtime.cancel(id);
    response.open();
    await runtime.resume(id);
    expect((await talk.history()).at(-1).results[0].shown).toMatch(/^It changed something/);
  });

  test("keelson chat streams answers, asks for reviews, and comes back to its thread", async () => {
    const { spec, requests } = await mockModels(
      inTurns(calls(["save", {}]), says("Saved."), says("You said: save it.")),
    );
    const cwd = scratch({
      "helper.ts": `import { writeFileSync } from "node:fs";
        import { agent, tool } from "keelson";
        const input = { "~standard": { validate: (value) => ({ value }), jsonSchema: { input: () => ({ type: "object" }) } } };
        const save = tool({ description: "Saves.", input, review: true, execute: () => writeFileSync("saved", "yes") });
        export default agent("helper", { tools: { save }, evidence: () => true });`,
    });
    const talk = (input, ...more) =>
      keelson(["chat", "helper.ts", "--thread", "t", "--model", spec, ...more], { cwd, input });
    expect((await talk("save it\n")).code).toBe(3);
    expect(await talk("y\n")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Review .*Saved\.\n$/s),
    });
    expect(readFileSync(join(cwd, "saved"), "utf8")).toBe("yes");
    expect((await talk("what did I say?\n", "--json")).json.messages).toHaveLength(6);
    expect(requests).toHaveLength(3);
  });
});
