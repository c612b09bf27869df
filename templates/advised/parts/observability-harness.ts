// Prints the totals and alerts of every run: npm run audit
import { createRuntime } from "keelson";
import { observabilityHarness } from "keelson/patterns";

const harness = observabilityHarness("audit", {
  redact: { text: [/\d{16}/] },
  alerts: { failed: ({ status }) => status === "failed", costly: ({ totals }) => totals.usd > 5 },
});

const runtime = await createRuntime({ adopt: false });
console.log(JSON.stringify(await harness.survey(runtime, {}), null, 2));
await runtime.close();
