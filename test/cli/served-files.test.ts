import { createClient } from "keelson/client";
import { expect, onTestFinished, test } from "vitest";
import { keelson, startKeelson } from "../support/processes.ts";
import { eventually, scratch } from "../support/scratch.ts";

const HEAD = `import { mailbox, workflow } from "keelson";
  import { z } from "zod";
  const asking = (name) => workflow(name).review("ok", { of: "input", edit: z.number() }).step("then", () => 1).done(() => 1);`;

/** Serves a file, starts work through the API, and stops the server once each review is open. */
async function leftWaiting(file, source, start) {
  const cwd = scratch({ "package.json": "{}", [file]: `${HEAD}\n${source}` });
  const serving = startKeelson(["serve", file, "--port", "0"], { cwd });
  onTestFinished(() => void serving.child.kill("SIGKILL"));
  const [, url, code] = await eventually(() => [.../(http\S+)#code=(\S+)/.exec(serving.output.stdout)]);
  const client = createClient({ url, token: (await createClient({ url }).signIn({ code })).token });
  const started = await Promise.all(start(client));
  const reviews = await eventually(async () => {
    const { items } = await client.inbox({});
    expect(items).toHaveLength(started.length);
    return Promise.all(items.map(({ id }) => client.waiting({ id })));
  });
  serving.child.kill("SIGTERM");
  await serving.ended;
  return { reviews, cwd, cli: (...args) => keelson(args, { cwd }) };
}

test("whatever a workflow's file offered to a server, a later process can carry on", async () => {
  const { reviews, cli, cwd } = await leftWaiting(
    "main.js",
    `export default asking("main");
    export const options = { mailboxes: { box: mailbox({ workflow: asking("boxed") }) } };
    export const server = { workflows: [asking("offered")] };`,
    (client) => [
      client.start({ workflow: "offered", input: 1 }),
      client.submit({ mailbox: "box", input: 1 }),
    ],
  );
  const [task, offered] = [true, false].map((isTask) =>
    reviews.find(({ run }) => "mailbox" in run === isTask),
  );
  expect((await cli("approve", offered.id, "--digest", offered.digest, "--json")).json.status).toBe("done");
  // An edit is checked by the workflow's code.
  expect((await cli("revise", task.id, "--digest", task.digest, "--value", "2")).stderr).toContain(
    "Recorded.",
  );

  const resuming = startKeelson(["resume", task.run.id], { cwd });
  onTestFinished(() => void resuming.child.kill("SIGKILL"));
  await eventually(() => expect(resuming.output.stderr).toContain('serves the mailbox "box"'));
});

test("a configuration is not taken for a faulty workflow's file", async () => {
  const { cli } = await leftWaiting(
    "keelson.config.js",
    `export default { workflows: [asking("main")], mailboxes: { box: mailbox({ workflow: asking("boxed") }) } };`,
    (client) => [client.start({ workflow: "main", input: 1 }), client.submit({ mailbox: "box", input: 1 })],
  );
  const { stdout } = await cli("verify");
  expect(stdout).toContain(`"main": it was started from a configuration. Name the workflow's own file`);
  expect(stdout).toContain("it is a mailbox's task");
  expect((await cli("check", "keelson.config.js")).stderr).toContain("it is a configuration");
});
