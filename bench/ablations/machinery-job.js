// Three steps and a payment, bare or on Keelson: node machinery-job.js ARM FOLDER [POINT]. It dies at the point named.
import { appendFileSync, existsSync } from "node:fs";

const [arm, folder, doom] = process.argv.slice(2);
const reach = (point) => point === doom && process.kill(process.pid, "SIGKILL");

function step(name) {
  reach(name);
  appendFileSync(`${folder}/steps`, ".");
}

function pay() {
  reach("before-paying");
  appendFileSync(`${folder}/paid`, ".");
  reach("after-paying");
}

let status = "done";
if (arm === "bare") {
  for (const name of ["a", "b", "c"]) step(name);
  pay();
  reach("ending");
} else {
  const { createRuntime, workflow } = await import("../../dist/index.js");
  const flow = workflow("job")
    .step("a", () => step("a"))
    .step("b", () => step("b"))
    .step("c", () => step("c"))
    .effect("paid", pay, { of: "c" })
    .done(() => reach("ending"), { evidence: () => existsSync(`${folder}/paid`) });
  const runtime = await createRuntime({ db: `${folder}/runs.db` });
  ({ status } = await runtime.run(flow, null, { key: "job" }));
  await runtime.close();
}
console.log(JSON.stringify({ status, rss: process.memoryUsage.rss() }));
