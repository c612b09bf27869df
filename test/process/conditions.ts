import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { beforeEach } from "vitest";
import { assertSandboxWorks, startProcess } from "../../src/process/index.ts";

/** Skips the tests of this block where there is no sandbox, or fails them if one is required. */
export function needsSandbox() {
  let told = false;
  beforeEach(async ({ skip }) => {
    const missing = await assertSandboxWorks().catch((error) => error);
    if (!missing) return;
    if (process.env.KEELSON_REQUIRE_SANDBOX === "1") throw missing;
    if (!told) process.stderr.write(`Skipping tests that need the sandbox. ${missing.message}\n`);
    told = true;
    skip(missing.message);
  });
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
