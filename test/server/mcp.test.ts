import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { BIN, ROOT } from "../support/processes.ts";
import { eventually, linesOf, open, scratch } from "../support/scratch.ts";

const CONFIG = `
import { appendFileSync } from "node:fs";
import { defineConfig, workflow } from "keelson";
import { z } from "zod";

console.log("This must not reach the client.");
const post = workflow("post", { input: z.object({ text: z.string() }).describe("Posts a text.") })
  .review("editor", { of: "input" })
  .effect("sent", ({ text }) => appendFileSync("posts.txt", text), { of: "input", requires: ["editor"] })
  .done(() => "posted", { evidence: () => true });
const slow = workflow("slow").sleep("nap", 1500).done(() => "é😀".repeat(50_000));
const broken = workflow("broken").done(() => { throw new RangeError("Too far."); }, { retry: 1 });
export default defineConfig({ workflows: [post, slow, broken] });
`;

test("the official client starts workflows and follows long ones, and has no way to approve", async () => {
  const cwd = scratch({ "keelson.config.ts": CONFIG });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  const client = new Client({ name: "test", version: "1" });
  const troubles = [];
  client.onerror = (error) => troubles.push(error);
  const args = [BIN, "mcp", "--wait", "300ms", "--db", join(cwd, "runs.db")];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, stderr: "ignore" }));
  onTestFinished(() => client.close());
  const raw = (name, given) => client.callTool({ name, arguments: given });
  const call = async (name, given) => (await raw(name, given)).structuredContent;
  const reaching = (id, status) =>
    eventually(async () => {
      const run = await call("run_status", { id });
      expect(run.status).toBe(status);
      return run;
    });

  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(["post", "slow", "broken", "run_status"]);
  expect(tools[0]).toMatchObject({
    description: expect.stringMatching(/^Posts a text/),
    inputSchema: { properties: { input: { required: ["text"] } } },
    annotations: { destructiveHint: true },
  });
  expect(await raw("post", { input: { text: 1 } })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("text") }],
  });

  const request = { input: { text: "Hello." }, key: "once" };
  const { id } = await call("post", request);
  expect((await call("post", request)).id).toBe(id);
  const { waiting } = await reaching(id, "waiting");
  expect(waiting).toEqual([{ id: `${id}/editor`, kind: "review" }]);
  await expect(raw("approve", { id: waiting[0].id })).rejects.toThrow("not found");
  expect(linesOf(join(cwd, "posts.txt"))).toEqual([]);
  const person = await open({ db: join(cwd, "runs.db") });
  await person.approve(waiting[0].id, { digest: (await person.show(id)).waiting[0].digest });
  expect([(await reaching(id, "done")).output, linesOf(join(cwd, "posts.txt"))]).toEqual([
    "posted",
    ["Hello."],
  ]);

  const slow = await call("slow", {});
  expect(slow).toMatchObject({ status: "queued", next: expect.stringContaining("run_status") });
  const first = await reaching(slow.id, "done");
  const rest = await call("run_status", { id: slow.id, offset: first.part.length });
  expect([first.part.isWellFormed(), rest.next]).toEqual([true, undefined]);
  expect(JSON.parse(first.part + rest.part).output).toBe("é😀".repeat(50_000));

  const broken = await reaching((await call("broken", {})).id, "failed");
  expect(await raw("run_status", { id: broken.id })).toMatchObject({
    isError: true,
    structuredContent: { error: { name: "RangeError", message: "Too far." } },
  });
  expect((await raw("run_status", { id: "run_none" })).isError).toBe(true);
  expect(troubles).toEqual([]);
});
