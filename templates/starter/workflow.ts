import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { generate, workflow } from "keelson";
import { z } from "zod";

const Release = z.object({ version: z.string(), changes: z.array(z.string()).min(1) });
type Release = z.infer<typeof Release>;

const NEWS = "out/news.txt";

const writer = generate<Release, string>("writer", {
  instructions: "Announce this release in one or two plain sentences.",
});

export default workflow("announce", { input: Release, budget: { calls: 5 } })
  .route("draft", (_, { model }) => (model ? "model" : "rule"), {
    model: writer,
    rule: ({ input }) => `Version ${input.version} is out: ${input.changes.join("; ")}.`,
  })
  .validate("short", {
    of: "draft",
    check: (text) => text.length <= 280 || ["Use at most 280 characters."],
    rework: { to: "draft", max: 2 },
  })
  .review("editor", { of: "draft", edit: z.string() })
  // An effect is never sent twice by accident, and cannot be reached around the guards that it requires.
  .effect(
    "posted",
    (text) => {
      mkdirSync("out", { recursive: true });
      appendFileSync(NEWS, `${text}\n`);
    },
    { of: "draft", requires: ["short", "editor"] },
  )
  .done(({ draft }) => draft, {
    evidence: (text) => existsSync(NEWS) && readFileSync(NEWS, "utf8").includes(text),
  });
