import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "../../dist/index.js";
import { Random } from "../../src/testing/random.ts";
import { fixture, keelson, startKeelson } from "../support/processes.ts";

const CONFIG = fixture("orders-config.js");
/** How far submissions run ahead of the work, so that they too meet the restarts. */
const BACKLOG = 200;

const isServing = ({ output }) => output.stderr.includes("Serving");

function countsIn(path) {
  const counts = new Map();
  for (const line of readFileSync(path, "utf8").split("\n").filter(Boolean))
    counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

/**
 * Takes orders, each with two effects, through four `keelson work` processes. One is killed after each so many runs, and
 * the server is restarted at even distances, once for each of `restarts`, the signals that stop it. What the journals
 * say is then held against what the effects really did.
 */
export async function workOrders({
  postgres,
  db,
  folder,
  runs,
  runsPerKill,
  restarts,
  tell = (_: string) => {},
}) {
  const random = new Random(1);
  const [charges, receipts] = ["charges", "receipts"].map((name) => join(folder, name));
  for (const log of [charges, receipts]) writeFileSync(log, "");
  const { mailboxes } = (await import(CONFIG)).default;
  const client = await createRuntime({ db, mailboxes, adopt: false, onError: () => {} });
  const start = () => startKeelson(["work", "--config", CONFIG, "--db", db, "--slots", "16"]);
  const workers = [start(), start(), start(), start()];
  const report = { runs, kills: 0, restarts: 0, done: 0, resolvedByHand: 0, resentWithKey: 0, problems: [] };
  const ids = [];
  let ended = 0;
  let over = false;

  const submitting = (async () => {
    for (let n = 0; n < runs && !over; n++) {
      while (n - ended > BACKLOG && !over) await sleep(20);
      ids.push((await client.submit("orders", { n, folder }, { key: String(n) })).id);
    }
  })();
  submitting.catch((error) => report.problems.push(`A submission failed: ${error.message}`));

  /** A person looks at the target, and says what became of each unknown charge. */
  async function settleUnknowns() {
    for (const { id } of await client.list({ status: "waiting", limit: runs })) {
      for (const { id: effect, kind, key } of (await client.show(id)).waiting) {
        if (kind !== "effect" || (await client.summary(id)).attended) continue;
        const resolution = countsIn(charges).has(`${ids.indexOf(id)} ${key}`) ? "happened" : "absent";
        await client.resolve(effect, { resolution });
        report.resolvedByHand++;
      }
    }
  }

  try {
    for (let movedAt = Date.now(); ended < runs && report.problems.length === 0; ) {
      await sleep(random.between(20, 200));
      const submitted = ids.length;
      const [{ queued, running, waiting }] = await client.mailboxes();
      if (submitted - queued - running - waiting > ended)
        [ended, movedAt] = [submitted - queued - running - waiting, Date.now()];
      if (Date.now() - movedAt > 120_000)
        throw new Error(`Nothing has ended for two minutes, after ${ended}.`);
      const dead = workers.find(({ child }) => child.exitCode !== null);
      if (dead) throw new Error(`A worker exited by itself:\n${dead.output.stderr.slice(-2000)}`);
      if (queued + running === 0 && submitted === runs) await settleUnknowns();

      if (
        report.restarts < restarts.length &&
        ended > (runs * (report.restarts + 1)) / (restarts.length + 1)
      ) {
        // A process that has never reached its database stops at once, since its address may be wrong.
        while (workers.some((worker) => !isServing(worker) && worker.child.exitCode === null))
          await sleep(20);
        await postgres.stop(restarts[report.restarts++]);
        await postgres.start();
        tell(`${ended} runs, restart ${report.restarts}`);
      }
      const place = random.between(0, 3);
      if (ended > (report.kills + 1) * runsPerKill && isServing(workers[place])) {
        workers[place].child.kill("SIGKILL");
        workers[place] = start();
        tell(`${ended} runs, kill ${++report.kills}`);
      }
    }
  } finally {
    over = true;
    for (const { child } of workers) child.kill("SIGKILL");
    await Promise.all(workers.map((worker) => worker.ended));
  }

  const [charged, sent] = [new Map(), new Map()];
  for (const [log, byOrder] of [
    [charges, charged],
    [receipts, sent],
  ]) {
    for (const [line, times] of countsIn(log)) {
      const n = Number.parseInt(line, 10);
      byOrder.set(n, [...(byOrder.get(n) ?? []), times]);
    }
  }
  for (const [n, id] of ids.entries()) {
    const { status, output } = await client.show(id);
    const complain = (problem) => report.problems.push(`${id} (order ${n}) ${problem}`);
    if (status === "done" && output === n) report.done++;
    else complain(`is ${status}`);
    if (String(charged.get(n)) !== "1") complain(`was charged ${charged.get(n) ?? 0} times`);
    if (sent.get(n)?.length !== 1) complain(`had its receipt sent under ${sent.get(n)?.length ?? 0} keys`);
    else if (sent.get(n)[0] > 1) report.resentWithKey++;
  }
  await client.close();
  const { code, stdout, stderr } = await keelson(["verify", "--db", db]);
  if (code !== 0) report.problems.push(stdout + stderr);
  return { ...report, verify: stdout.split("\n")[0] };
}
