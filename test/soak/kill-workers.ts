import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "../../dist/index.js";
import { Random } from "../../src/testing/random.ts";
import { startKeelson } from "../support/processes.ts";

// Each worker appends its task's number to a file of its mailbox, so the files say what really ran, and how often.
const CONFIG = `
import { existsSync } from "node:fs";
const box = (work) => ({
  command: ["sh", "-c", 'read -r task; n=\${task#*\\\\"input\\\\":}; echo "\${n%%,*}" >> ' + work + '.log; : > "$KEELSON_SCRATCH/made"'],
  work,
  sandbox: false,
  concurrency: 8,
  retryDelay: 10,
  evidence: ({ scratch }) => existsSync(scratch + "/made"),
});
export default { mailboxes: { effect: box("effect"), idempotent: box("idempotent") } };
`;

/**
 * Runs tasks over four `keelson work` processes, killing one at random after each so many tasks, and holds what the
 * journals say against what the workers did.
 */
export async function killWorkers({ folder, tasks, tasksPerKill, seed = 1, tell = (_: string) => {} }) {
  const random = new Random(seed);
  writeFileSync(join(folder, "keelson.config.mjs"), CONFIG);
  for (const name of ["effect", "idempotent"]) writeFileSync(join(folder, `${name}.log`), "");
  const { mailboxes } = (await import(join(folder, "keelson.config.mjs"))).default;
  const runtime = await createRuntime({ db: join(folder, ".keelson/keelson.db"), mailboxes });
  const mailboxOf = (n) => (n % 4 === 0 ? "idempotent" : "effect");
  const ids = [];
  for (let n = 0; n < tasks; n++) ids.push((await runtime.submit(mailboxOf(n), n)).id);

  const start = () => startKeelson(["work", "--slots", "4"], { cwd: folder, env: { TMPDIR: folder } });
  const workers = [start(), start(), start(), start()];
  const killed = new Set();
  const left = async () =>
    (await runtime.mailboxes()).reduce((sum, { queued, running }) => sum + queued + running, 0);
  try {
    for (let [next, open] = [tasks - tasksPerKill, tasks]; open > 0; open = await left()) {
      await sleep(random.between(20, 200));
      const dead = workers.find(({ child }) => child.exitCode !== null);
      if (dead) throw new Error(`A worker exited by itself:\n${dead.output.stderr.slice(-2000)}`);
      const place = random.between(0, 3);
      if (open > next || !workers[place].output.stderr.includes("Serving")) continue;
      next -= tasksPerKill;
      killed.add(workers[place].child.pid);
      workers[place].child.kill("SIGKILL");
      workers[place] = start();
      tell(`${tasks - open} tasks, ${killed.size} kills`);
    }
  } finally {
    // One that is still starting has nothing to drain.
    for (const { child } of workers) child.kill("SIGTERM");
    await Promise.all(workers.map(({ ended }) => ended));
  }

  const runs = new Map();
  for (const name of ["effect", "idempotent"])
    for (const line of readFileSync(join(folder, `${name}.log`), "utf8")
      .split("\n")
      .filter(Boolean))
      runs.set(Number(line), (runs.get(Number(line)) ?? 0) + 1);
  const report = {
    tasks,
    kills: killed.size,
    verified: 0,
    unknown: 0,
    inFlightAtKill: 0,
    repeatedIdempotent: 0,
    problems: [],
  };
  for (const [n, id] of ids.entries()) {
    const { status, waiting } = await runtime.show(id);
    const { attempts } = await runtime.task(id);
    const receipts = attempts.flatMap((attempt) => attempt.receipts);
    const verdicts = receipts.filter(({ state }) => state === "verified").length;
    const isEffect = mailboxOf(n) === "effect";
    const ran = runs.get(n) ?? 0;
    // In flight: a process that was really killed had leave to start its worker, and never journaled what came of it.
    let [holder, flying, cutOff] = ["", false, false];
    for await (const event of runtime.trace(id)) {
      if (event.type === "run.claimed")
        [cutOff, holder] = [cutOff || (flying && killed.has(Number(holder.split(":")[1]))), event.worker];
      if (event.type === "effect.sending" || event.type === "effect.confirmed")
        flying = event.type === "effect.sending";
    }
    if (cutOff && isEffect) report.inFlightAtKill++;
    const complain = (problem) => report.problems.push(`${id} (task ${n}): ${problem}`);
    if (status === "done" && verdicts === 1) report.verified++;
    else if (waiting[0]?.kind === "effect" && verdicts === 0) report.unknown++;
    else complain(`is ${status}, with ${verdicts} verdicts`);
    if (status === "done" && ran === 0) complain("is done, and never ran");
    if (status !== "done" && !(cutOff && isEffect))
      complain("is not done, and was no effect in flight at a kill");
    if (ran > 1 && isEffect) complain(`is an effect, and ran ${ran} times`);
    if (ran > 1) report.repeatedIdempotent++;
    for (const { invariant } of (await runtime.verify(id)).violations) complain(`breaks ${invariant}`);
  }
  await runtime.close();
  return report;
}
