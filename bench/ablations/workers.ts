// Fresh against resident workers.
import { join } from "node:path";
import { createRuntime, estimateTokens, mailbox } from "../../dist/index.js";
import { Random } from "../../src/testing/random.ts";
import { type Findings, interleaved, mean, share, type Terms, timed } from "./figures.ts";

const POISONED = 0.05;
const NOTES = Array.from(
  { length: 40 },
  (_, index) => `Decision ${index}: keep each total in cents, and round only at the end.`,
);

// It doubles a number, and keeps a megabyte from each task, as a cache does. A poisoned task spoils it for later ones.
const WORKER = `let factor = 2; const kept = [];
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { input, attempt, notes } = JSON.parse(line);
  const output = { doubled: factor * input.n, notes: kept.length === 0 ? JSON.stringify(notes) : "" };
  kept.push(Buffer.alloc(2 ** 20, 1));
  if (input.poisoned) factor = 3;
  console.log(JSON.stringify({ status: "done", attempt, output: { ...output, rss: process.memoryUsage.rss() } }));
});`;

export async function workers({ folder, trials }: Terms): Promise<Findings> {
  const box = (resident: boolean) =>
    mailbox({
      command: [process.execPath, "-e", WORKER],
      work: "read",
      role: "doubler",
      resident,
      sandbox: false,
      concurrency: 1,
      retryDelay: 1,
      evidence: ({ input, output }) => output.doubled === 2 * input.n,
    });
  const mailboxes = { fresh: box(false), clean: box(true), poisoned: box(true) };
  const runtime = await createRuntime({ db: join(folder, "runs.db"), mailboxes });
  await runtime.changeNotes("doubler", { decisions: NOTES });
  await runtime.work();
  const arm = (name: string) => async (input) => {
    const [{ status, output, id }, ms] = await timed(async () =>
      runtime.resume((await runtime.submit(name, input)).id),
    );
    return { ms, failed: status !== "done", retried: (await runtime.task(id)).attempts.length > 1, output };
  };
  const random = new Random(1);
  const rows = {};
  for (const [kind, chance] of Object.entries({ clean: 0, poisoned: POISONED })) {
    const tasks = Array.from({ length: 2 * trials }, (_, n) => ({
      n: n + 1,
      poisoned: random.chance(chance),
    }));
    for (const [name, results] of await interleaved(tasks, {
      fresh: arm("fresh"),
      resident: arm(kind),
    })) {
      const outputs = results.flatMap(({ output }) => output ?? []);
      rows[`${kind}, ${name}`] = {
        ms: mean(results.map(({ ms }) => ms)),
        "worker's MiB": mean(outputs.map(({ rss }) => rss / 2 ** 20)),
        "tried again": share(results.map(({ retried }) => retried)),
        failed: share(results.map(({ failed }) => failed)),
        "tokens to rebuild context": mean(outputs.map(({ notes }) => (notes ? estimateTokens(notes) : 0))),
      };
    }
  }
  await runtime.close();
  const basis = `${2 * trials} tasks in a row for a Node.js worker that leaks 1 MiB a task. Where they are poisoned, ${100 * POISONED}% spoil its state.`;
  return {
    rows,
    basis: `${basis} There is no model: tokens are the estimated size of the notes that a new process must read.`,
  };
}
