import { spawn } from "node:child_process";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");
export const BIN = join(ROOT, "bin/keelson.js");
export const BRIEF = join(ROOT, "examples/brief/workflow.ts");

export function fixture(name) {
  return join(ROOT, "test/fixtures", name);
}

/** Starts a real process. `ended` gives its exit, its output and, if stdout is JSON, that too. */
export function launch(program, args, { env = {}, cwd = ROOT, input = undefined } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, npm_execpath: "", ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  const ended = new Promise((resolve) => {
    child.on("close", (code, signal) => {
      const json = /^[[{]/.test(output.stdout) && !signal ? JSON.parse(output.stdout) : undefined;
      resolve({ code, signal, json, ...output });
    });
  });
  return { child, output, ended };
}

export function startKeelson(args, options?) {
  return launch(process.execPath, [BIN, ...args], options);
}

export function keelson(args, options?) {
  return startKeelson(args, options).ended;
}

/** Runs one of the fixture workflows in a process of its own. */
export function startWorker(job) {
  return launch(process.execPath, [fixture("worker.js"), JSON.stringify(job)]);
}
