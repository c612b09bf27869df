import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const PATIENCE_MS = 240_000;
const QUIET = {
  MASTRA_TELEMETRY_DISABLED: "1",
  LANGSMITH_TRACING: "false",
  NODE_NO_WARNINGS: "1",
  NODE_EXTRA_CA_CERTS: undefined,
};

/** A Node.js process whose lines each start with a word. */
export function launch(args: string[], env = {}) {
  const child = spawn(process.execPath, args, {
    cwd: import.meta.dirname,
    env: { ...process.env, ...QUIET, ...env },
  });
  const lines: string[] = [];
  let [stderr, stir] = ["", () => {}];
  let ending: string | number | undefined;
  createInterface({ input: child.stdout }).on("line", (line) => {
    lines.push(line);
    stir();
  });
  child.stderr.on("data", (text) => {
    stderr = (stderr + text).slice(-2000);
  });
  const timer = setTimeout(() => child.kill("SIGKILL"), PATIENCE_MS);
  const ended = new Promise<void>((done) =>
    child.on("close", (code, signal) => {
      clearTimeout(timer);
      ending = code ?? signal ?? "";
      stir();
      done();
    }),
  );
  const failure = () =>
    new Error(`It ended with ${ending}: ${/\w*Error\b.*/.exec(stderr)?.[0] ?? stderr.trim()}`);
  const proc = (file: string) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
  return {
    ended,
    tell: (line: string) => child.stdin.write(`${line}\n`),
    async succeeded() {
      await ended;
      if (ending !== 0) throw failure();
    },
    /** What follows the word in each line that has it, once there are so many. */
    async heard(word: string, count = 1): Promise<string[]> {
      for (;;) {
        const found = lines
          .filter((line) => line.startsWith(`${word} `))
          .map((line) => line.slice(word.length + 1));
        if (found.length >= count) return found;
        if (ending !== undefined) throw failure();
        await new Promise<void>((woken) => {
          stir = woken;
        });
      }
    },
    residentMib: () => Number(/VmRSS:\s+(\d+)/.exec(proc("status"))?.[1]) / 1024,
    /** In all its threads. Linux counts it in hundredths of a second. */
    cpuMs: () =>
      10 *
      proc("stat")
        .split(") ")[1]
        .split(" ")
        .slice(11, 13)
        .reduce((total, ticks) => total + Number(ticks), 0),
    stop() {
      child.kill("SIGKILL");
      return ended;
    },
  };
}

export const play = (job: object, env = {}) =>
  launch([join(import.meta.dirname, "player.js"), JSON.stringify(job)], env);
