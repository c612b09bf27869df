// npm run screenshots: retakes docs/images from a real run of the brief over its sample folder, with no model.
import { join } from "node:path";
import { createRuntime } from "keelson";
import { createServer, signInLink } from "keelson/server";
import brief from "../examples/brief/workflow.ts";
import { launchChromium } from "../test/support/chromium.ts";
import { ROOT } from "../test/support/processes.ts";
import { startTarget } from "../test/support/target.ts";

const runtime = await createRuntime({ db: ":memory:", workflows: [brief] });
const server = createServer(runtime, { workflows: [brief] });
const url = await server.listen({ port: 0 });
const target = await startTarget({ onPost: ({ drop }) => drop() });
const browser = await launchChromium();

function ask(question: string) {
  return runtime.run(brief, { question, folder: join(ROOT, "examples/brief/sample"), publishTo: target.url });
}

async function take(
  name: string,
  path: string,
  colorScheme: "light" | "dark",
  height: number,
  last: string,
): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1280, height }, colorScheme });
  await page.goto(signInLink(url, await runtime.tokens.createCode({ name: "editor", roles: ["admin"] })));
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  await page.goto(`${url}#/${path}`);
  await page.getByText(last).first().waitFor();
  await page.locator("body:not(:has(.spinner))").waitFor();
  await page.screenshot({ path: join(ROOT, "docs/images", `${name}.png`) });
}

try {
  // The target drops the line, so this one's effect ends up unknown.
  const { id, waiting } = await ask("When is the rent due?");
  for (const review of waiting)
    if (review.kind === "review") await runtime.approve(review.id, { digest: review.digest, by: "editor" });
  await runtime.resume(id);
  await ask("How can the lease be ended?");
  const open = await ask("How many days of notice must the tenant give?");

  await take("review", `inbox/${open.id}/editor`, "light", 760, "What you approve");
  await take("run", `runs/${id}?task=${id}/published`, "dark", 960, "Longest");
} finally {
  await browser.close();
  target.close();
  await server.close();
  await runtime.close();
}
