import { spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, realpathSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Every copy of a program: those in these folders, and then those on the PATH. */
export function programsNamed(name, folders = []) {
  const path = (process.env.PATH ?? "").split(delimiter);
  return [...folders, ...path].map((folder) => join(folder, name)).filter(existsSync);
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Outlives this process just long enough to end the last server that it was told of, and remove its folder. */
const SEXTON = `while read -r next; do pid=$next; done
  if [ -n "$pid" ]; then kill -s "$1" "$pid"; sleep 1; fi; rm -rf "$0"`;

/**
 * A throw-away server with a folder of its own. Neither outlasts this process, however it ends, and neither keeps it
 * alive. `unprivileged` is for programs that refuse to run as root; `signal` is the one that ends it at once.
 */
export function throwaway({ unprivileged = false, signal = "SIGKILL" } = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "keelson-server-")));
  const user = unprivileged && process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const sexton = spawn("sh", ["-c", SEXTON, folder, signal.slice(3)], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  sexton.unref();
  sexton.stdin.unref();
  let running = null;

  const launch = (program, args, env) => {
    const child = spawn(program, args, {
      ...user,
      cwd: folder,
      env: { ...process.env, HOME: folder, ...env },
    });
    const launched = { child, log: "", code: undefined };
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        launched.log = (launched.log + text).slice(-20_000);
      });
      stream.unref();
    }
    sexton.stdin.write(`${child.pid ?? ""}\n`);
    launched.ended = once(child, "exit").then(([code, killedBy]) => {
      launched.code = code ?? killedBy;
      sexton.stdin.write("\n");
    });
    return launched;
  };

  const stop = async (how = signal) => {
    running?.child.ref();
    running?.child.kill(how);
    await running?.ended;
    running = null;
  };

  return {
    folder,
    stop,
    log: () => running?.log ?? "",
    /** Runs a program that prepares the folder. */
    async prepare(program, args) {
      const launched = launch(program, args, {});
      await launched.ended;
      if (launched.code !== 0) throw new Error(`${program} failed:\n${launched.log}`);
    },
    /** Resolves once `ready` does. It may be started again after `stop`. */
    async start(program, args, ready, env = {}) {
      running = launch(program, args, env);
      for (const deadline = Date.now() + 60_000; ; await sleep(20)) {
        const problem = await ready().then(() => {}, String);
        if (!problem) return void running.child.unref();
        if (running.code !== undefined || Date.now() > deadline)
          throw new Error(`${program} did not start (${problem}):\n${running.log}`);
      }
    },
    async remove() {
      await stop();
      sexton.stdin.end();
    },
  };
}
