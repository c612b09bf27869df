// Prints the totals and alerts of every run: npm run audit
import { createRuntime } from "keelson";
import { observabilityHarness } from "keelson/patterns";

const harness = observabilityHarness("audit", {
  redact: { text: [/\d{16}/] },
  alerts: { failed: ({ status }) => status === "failed", costly: ({ totals }) => totals.usd > 5 },
});

const runtime = await createRuntime({ adopt: false });
const { statuses, totals, alerts } = await harness.survey(runtime, {});
const { byPattern, byNode: _, ...inAll } = totals;
console.log("Runs:", statuses);
console.log("Alerts:", JSON.stringify(alerts, null, 2));
console.table({ ...byPattern, "in all": inAll });
await runtime.close();
