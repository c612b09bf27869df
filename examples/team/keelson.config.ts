// Eight mailboxes for one `keelson work`. The sample notices and orders are invented.
import { mkdirSync, readFileSync } from "node:fs";
import { defineConfig, fromCsv, fromFolder, mailbox, schedule, workflow } from "keelson";
import { z } from "zod";

mkdirSync("out", { recursive: true });

// Names become file names, so they are held to what is safe there.
const Name = z.string().regex(/^\w[\w .-]*$/);
const Notice = z.object({ name: Name, text: z.string() });
const Order = z.object({ id: Name, item: z.string(), quantity: z.int().positive(), price: z.number() });
const sandbox = { read: ["workers", "inbox"], write: ["out"] };

const digest = workflow("digest")
  .step("index", (_, { notes }) => notes("index"))
  .done(({ index }) => `The index's notes are at version ${index.version}.`);

export default defineConfig({
  mailboxes: {
    count: mailbox({
      command: ["python3", "workers/count.py"],
      input: Notice,
      work: "read",
      sources: [fromFolder("inbox")],
      handsTo: ["index", "publish"],
      evidence: z.object({ words: z.int().positive() }),
    }),
    index: mailbox({
      command: ["python3", "workers/index.py"],
      input: Notice,
      work: "idempotent",
      resident: true,
      sandbox,
      instructions: "Keep an index of every notice.",
      evidence: { file: ({ input }) => `out/${input.name}.index.json` },
    }),
    publish: mailbox({
      command: ["python3", "workers/publish.py"],
      input: Notice,
      work: "effect",
      concurrency: 1,
      rateLimit: { tasks: 5, per: "1s" },
      sandbox,
      evidence: { file: "out/bulletin.md", contains: ({ key }) => key },
    }),
    invoice: mailbox({
      command: ["python3", "workers/invoice.py"],
      input: Order,
      work: "idempotent",
      priority: 3,
      sandbox,
      sources: [fromCsv("orders.csv")],
      evidence: ({ input }) =>
        readFileSync(`out/invoice-${input.id}.txt`, "utf8").includes(
          (input.quantity * input.price).toFixed(2),
        ),
    }),
    backup: mailbox({
      command: ["sh", "workers/backup.sh"],
      work: "idempotent",
      attempts: 2,
      escalate: "person",
      sandbox,
      evidence: { command: ["tar", "-tf", "out/backup.tar", "inbox"] },
    }),
    portal: mailbox({
      command: ["sh", "workers/portal.sh"],
      work: "idempotent",
      sandbox,
      evidence: { file: "out/statement.txt" },
    }),
    disk: mailbox({
      command: ["sh", "workers/disk.sh"],
      work: "read",
      sandbox: { read: ["workers", "out"] },
      sources: [schedule("*/5 * * * *")],
      evidence: z.int().nonnegative(),
    }),
    digest: mailbox({
      workflow: digest,
      sources: [schedule("30 2 * * *", { timeZone: "Europe/Berlin", missed: "latest" })],
    }),
  },
});
