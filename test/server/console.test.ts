import { join } from "node:path";
import { agent, signal, workflow } from "keelson";
import { generatorCritic } from "keelson/patterns";
import { signInLink } from "keelson/server";
import { scriptedModel } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { reading } from "../support/mock-models.ts";
import { BRIEF, keelson, ROOT, startKeelson } from "../support/processes.ts";
import { eventually, gate, scratchDb } from "../support/scratch.ts";
import { startTarget } from "../support/target.ts";
import { button, inChromium, PHONE, sees } from "./browser.ts";
import { publishing, site, started } from "./site.ts";

const visit = inChromium();

/** A server on a port, and a browser that is signed in to it. */
async function consoleOf(options, roles = ["admin"], look = {}) {
  const made = await site(options);
  const url = await made.server.listen({ port: 0 });
  const page = await visit(
    signInLink(url, await made.runtime.tokens.createCode({ name: "ann", roles })),
    look,
  );
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  return { ...made, page, open: (path) => page.goto(`${url}#/${path}`) };
}

test("keelson serve: the brief is started and edited, a stale approval is refused, and its unknown effect is resolved", async () => {
  // The target takes the brief and drops the line, and shows it only later.
  let land: () => void;
  const target = await startTarget({
    onPost: ({ store, drop }) => {
      land = store;
      drop();
    },
  });
  onTestFinished(target.close);
  const db = scratchDb();
  const serving = startKeelson(["serve", BRIEF, "--port", "0", "--db", db]);
  onTestFinished(() => void serving.child.kill("SIGKILL"));
  const [link, url] = await eventually(() => [.../(http\S+)#code=\S+/.exec(serving.output.stdout)]);
  const making = keelson(["token", "create", "bob", "--role", "reviewer", "--role", "editor", "--db", db]);

  const page = await visit(link);
  await page.getByRole("link", { name: "Workflows" }).click();
  await page.getByLabel("question").fill("What is the monthly rent?");
  await page.getByLabel("publishTo").fill(target.url);
  await page.getByLabel("folder").fill(join(ROOT, "examples/brief/none"));
  await button(page, "Start").click();
  expect(await page.getByRole("alert").textContent()).toContain("folder");
  await page.getByLabel("folder").fill(join(ROOT, "examples/brief/sample"));
  await button(page, "Start").click();
  await page.getByRole("link", { name: "Review it" }).click();
  await sees(page, "lease.txt", "Sources");

  const bob = await visit(page.url(), PHONE);
  await bob.getByLabel("Token").fill((await making).stdout);
  await button(bob, "Sign in").tap();
  await sees(bob, "Revision 1");

  await button(page, "Edit").click();
  await page.getByLabel("answer", { exact: true }).fill('It says "words that are in no file".');
  await button(page, "Save revision").click();
  await sees(page, "The last edit did not pass the checks");
  await button(page, "Edit").click();
  expect(await page.getByLabel("answer", { exact: true }).inputValue()).toContain("in no file");
  await page.getByLabel("answer", { exact: true }).fill("Amended upwards");
  await button(page, "Save revision").click();
  expect(await page.locator("ins").first().textContent()).toBe("Amended upwards");

  await button(bob, "Approve").tap();
  await sees(bob, "Refused: this revision is out of date");
  expect(target.posts).toEqual([]);
  await bob.getByRole("link", { name: "Read the current revision" }).tap();
  await sees(bob, "Amended upwards", "Payload");
  expect(await bob.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await button(bob, "Approve").tap();
  await bob.getByRole("link", { name: "Resolve it" }).tap();
  await sees(bob, "Resolving this needs the role operator or admin");

  await page.goto(bob.url());
  await sees(page, "did not have it in 3 of 3 look-ups", "What reconciliation found");
  await sees(page, "approved by bob", "Intent");
  land();
  await page.getByRole("radio", { name: "It happened" }).check();
  await button(page, "Record that it happened").click();
  await sees(page, "It is done", "The run now");
  expect([target.posts.length, JSON.parse([...target.stored.values()][0]).answer]).toEqual([
    1,
    "Amended upwards",
  ]);

  await sees(await visit(link), "This sign-in link has been used");
  serving.child.kill("SIGTERM");
  expect((await serving.ended).code).toBe(0);
  await expect(fetch(url)).rejects.toThrow();
});

test("what a model or a tool wrote stays text on every page, and hidden characters are shown", async () => {
  const markup = '<img src="x" onerror="alert(1)"><script>alert(2)</script><a href="x">[a](x)</a>';
  const model = scriptedModel([
    { reasoning: markup, toolCalls: [{ tool: "look", input: { q: markup } }] },
    `${markup} pay \u202e001\u202c`,
  ]);
  const tools = { look: reading(() => `${markup}\n${"a long line of a log\n".repeat(5000)}the very end`) };
  const flow = workflow("marked")
    .child("helper", agent("helper", { tools }))
    .parallel(
      "tried",
      {
        fails: () => Promise.reject(new Error(markup)),
        cites: () => ({ sources: [{ uri: markup, quote: markup }] }),
      },
      { join: "partial", retry: 1 },
    )
    .step("text", ({ helper }) => helper.output)
    .review("ok", { of: "text" })
    .done(() => 1);
  const { admin, page, open } = await consoleOf({ workflows: [flow], model: model.priced });
  const { id } = await started(admin, { workflow: "marked", input: markup, key: markup });
  const staysText = async (...regions) => {
    for (const region of regions) await sees(page, markup, region);
    expect(await page.locator('main :is(img, script, [href="x"], [onerror])').count()).toBe(0);
  };

  await open(`inbox/${id}/ok`);
  await staysText("Waiting for a person", "Payload", "Sources");
  await sees(page, "Missing coverage");
  expect(await page.getByRole("region", { name: "Payload" }).locator("mark").allTextContents()).toEqual([
    "U+202E",
    "U+202C",
  ]);
  await open("runs");
  await staysText("Runs");
  await open(`runs/${id}?tab=nested`);
  await staysText("Nested runs");
  await open(`runs/${id}/tried.fails`);
  await staysText("Where it stands", "Graph");
  await open(`runs/${id}?tab=transcripts`);
  await staysText("Transcript", "What the model saw", "What was stored");
  await button(page, "End").click();
  await sees(page, "the very end", "What was stored");
  await button(page, "Cost").click();
  await sees(page, "results of look", "Tokens and cost by cause");
});

test("beneath a prefix and by keyboard alone, a run is started, watched as it moves, signalled and found", async () => {
  const held = gate();
  const input = z.object({
    size: z.enum(["small", "large"]),
    count: z.int().default(3),
    tags: z.array(z.string()).optional(),
  });
  const flow = workflow("order", { input })
    .step("pack", () => held)
    .child("label", generatorCritic("wording", { generator: () => "Fragile", critic: () => true }))
    .wait("collected", { gone: signal() })
    .done(({ input }) => input);
  const { admin, page } = await consoleOf({ workflows: [flow], basePath: "/ops" });
  const { keyboard } = page;
  const tabTo = async (target) => {
    await target.waitFor();
    for (
      let presses = 0;
      !(await target.evaluate((element) => element === document.activeElement));
      presses++
    ) {
      expect(presses).toBeLessThan(30);
      await keyboard.press("Tab");
    }
  };

  await keyboard.type("gw");
  expect(await page.locator(".pattern.used").textContent()).toMatch(/^Generator-Critic.*wording/);
  await tabTo(page.getByLabel("size"));
  await keyboard.type("l");
  await tabTo(page.getByLabel("tags"));
  await keyboard.type("a\nb");
  await tabTo(button(page, "Start"));
  await keyboard.press("Enter");
  await sees(page, "It is working on pack", "Where it stands");
  held.open();
  await page.getByRole("link", { name: /^waiting collected/ }).waitFor();
  await tabTo(button(page, "Signal"));
  await keyboard.press("Enter");
  await tabTo(button(page, "Send the signal"));
  await keyboard.press("Enter");
  await sees(page, "It is done", "Where it stands");
  const [{ id }] = (await admin.runs()).runs;
  expect((await admin.run({ id })).output).toEqual({ size: "large", count: 3, tags: ["a", "b"] });

  await admin.start({ workflow: "order", input: { size: "small" } });
  await keyboard.press("/");
  await page.locator("[type=search]:focus").waitFor();
  await keyboard.type(id.slice(-8));
  await page.waitForURL(/search=\w{8}/);
  await eventually(async () => expect(await page.locator("[aria-busy=false] tbody tr").count()).toBe(1));
  await keyboard.press("Tab");
  await tabTo(page.getByRole("link", { name: "order" }));
  await keyboard.press("Enter");
  await tabTo(button(page, "Timeline"));
  await keyboard.press("Enter");
  await sees(page, "Critical path", "Timeline");
  await keyboard.type("jjk\n");
  expect(await page.getByRole("complementary", { name: "Task" }).getByRole("heading").textContent()).toBe(
    "pack",
  );
});

test("it follows the system's theme until told otherwise, offers a viewer no answer, and forgets a revoked person", async () => {
  const mailboxes = { sums: { workflow: workflow("sum").done(() => 1) } };
  const options = { workflows: [publishing({ send: () => {} })], mailboxes };
  const { admin, runtime, page, open } = await consoleOf(options, ["viewer"], { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
  expect(await isDark()).toBe(true);
  await button(page, "Light or dark").click();
  const { id } = await started(admin, { workflow: "post", input: "A private text" });
  await admin.submit({ mailbox: "sums" });
  await page.reload();
  await page.getByRole("link", { name: /A private text/ }).click();
  await sees(page, "Answering this needs the roles reviewer and editor");
  expect([await isDark(), await button(page, "Approve").count()]).toEqual([false, 0]);
  await open("mailboxes");
  await sees(page, "sums", "Mailboxes");
  expect(
    (await page.getByRole("row", { name: /sums/ }).getByRole("cell").allTextContents()).slice(2, 5),
  ).toEqual(["1", "0", "0"]);

  await runtime.tokens.revoke("ann");
  await open(`runs/${id}`);
  await sees(page, "Sign in to Keelson");
});
