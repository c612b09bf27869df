import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { assertSandboxWorks, startProcess } from "../../src/process/index.ts";
import { needs } from "../support/needs.ts";

export function needsSandbox() {
  needs(() =>
    assertSandboxWorks().then(
      () => {},
      ({ message }) => message,
    ),
  );
}

export function start(line, options = {}) {
  return startProcess({ command: ["sh", "-c", line], cwd: "/", ...options });
}

export async function run(line, options = {}) {
  const { stdin, stdout, stderr, ended } = await start(line, options);
  stdin.end();
  return { ...(await ended), stdout: await text(stdout), stderr: await text(stderr) };
}

let made = 0;

/** A `sleep` that can be told from every other in the process table. It ends by itself if a test fails. */
export function sleeper() {
  const seconds = `100.${process.pid}0${++made}`;
  const matches = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return {
    line: `sleep ${seconds}`,
    stubborn: `(trap '' TERM; sleep ${seconds}; :)`,
    alive: () => readdirSync("/proc").filter(matches).length,
  };
}
