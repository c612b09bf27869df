import { type ChildProcess, spawn } from "node:child_process";
import { openSync, statSync } from "node:fs";
import type { Writable } from "node:stream";
import { messageOf } from "../core/error.ts";
import type { Settings } from "../graph/settings.ts";
import { confine, PRIVATE_FOLDERS } from "./bubblewrap.ts";
import type { ProcessOptions } from "./running.ts";
import type { SandboxLimits } from "./sandbox.ts";
import { inheritableDescriptors } from "./table.ts";
import { ENLIST, watchdogInput } from "./watchdog.ts";

/** Carries lines from the scripts below: "missing", "started", and from a sandbox "exit 3", then "crowded" if others remain. */
export const REPORT_FD = 4;
/** Where bubblewrap says which process is the sandbox's first. */
export const INFO_FD = 5;
const ARGUMENTS_FD = 6;

// These scripts are fixed. The command reaches them as arguments, which they never interpret.
const ANNOUNCE = `
unset PWD OLDPWD
case $1 in */*) [ -f "$1" ] && [ -x "$1" ] ;; *) command -v -- "$1" >/dev/null ;; esac ||
  { echo missing >&4; exit 127; }
echo started >&4 || exit`;
const BARE = `${ENLIST}${ANNOUNCE}
exec "$@" 4>&-`;
/** The kernel kills a sandbox when its process 1 leaves, so this one stays while others are given their grace. */
const INIT = `${ANNOUNCE}
exec 5>&2 2>/dev/null
(exec "$@" 2>&5 4>&- 5>&-)
set -- $? /proc/[0-9]*
echo "exit $1" >&4
[ $# = 2 ] || { echo crowded >&4; read -r _ <&4; }
exit $1`;

const INHERITED = ["PATH", "HOME", "LANG", "TZ", "TMPDIR"];

/** Refuses variables that could not reach a program as they are. */
export function checkEnvironment(env: ProcessOptions["env"], settings: Settings): void {
  if (env === undefined) return;
  if (typeof env !== "object" || env === null) settings.refuse("env must be an object.");
  for (const [name, value] of Object.entries(env)) {
    if (!/^[A-Za-z_]\w*$/.test(name))
      settings.refuse(`${JSON.stringify(name)} cannot name a variable in env.`);
    if (value === undefined) settings.refuse(`env.${name} is not set.`);
    if (typeof value !== "string" || value.includes("\0"))
      settings.refuse(`env.${name} must be text with no NUL character.`);
  }
}

function check({ command, cwd, env }: ProcessOptions, settings: Settings): void {
  if (process.platform === "win32") settings.refuse("commands need Linux or macOS. On Windows, use WSL 2.");
  if (
    !Array.isArray(command) ||
    !command[0] ||
    command.some((word) => typeof word !== "string" || word.includes("\0"))
  )
    settings.refuse(
      "a command must be a list of a program and its arguments, as text with no NUL character.",
    );
  checkEnvironment(env, settings);
  let isFolder = false;
  try {
    isFolder = statSync(cwd).isDirectory();
  } catch {}
  if (!isFolder) settings.refuse(`there is no folder ${cwd} to run it in.`);
}

let covers: (number | "ignore")[] | undefined;

/** From `INFO_FD` on. A file that the host was handed open would be a way out, so /dev/null takes its place. */
function sandboxDescriptors(): (number | "ignore" | "pipe")[] {
  if (!covers) {
    const handed = inheritableDescriptors();
    const nothing = openSync("/dev/null", "r");
    const all = Array.from({ length: Math.max(0, ...handed) + 1 }, (_, fd) =>
      handed.includes(fd) ? nothing : "ignore",
    );
    covers = all.slice(ARGUMENTS_FD + 1);
  }
  return ["pipe", "pipe", ...covers];
}

/** Spawns the scripts that lead to the program, in a session of their own. `limits` go with a sandbox. */
export function launch(
  options: ProcessOptions,
  limits: SandboxLimits | undefined,
  settings: Settings,
): ChildProcess {
  check(options, settings);
  const { command, cwd, sandbox } = options;
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.includes(name));
  const env = { ...Object.fromEntries(inherited), ...(sandbox && PRIVATE_FOLDERS), ...options.env };
  const words =
    sandbox && limits
      ? [
          ...[`${ENLIST}; exec "$@"`, "keelson", ...confine(sandbox, cwd, limits, settings)],
          ...["--info-fd", `${INFO_FD}`, "--args", `${ARGUMENTS_FD}`, "--", "/bin/sh", "-c", INIT],
        ]
      : [BARE];
  let child: ChildProcess;
  try {
    const watchdog = watchdogInput();
    if (!watchdog) throw new Error("the system has no process or file descriptor to spare");
    child = spawn("/bin/sh", ["-c", ...words, "keelson", ...command], {
      cwd,
      env: sandbox ? {} : env,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", watchdog, "pipe", ...(sandbox ? sandboxDescriptors() : [])],
    });
  } catch (error) {
    const tooLong = Object(error).code === "E2BIG";
    return settings.refuse(tooLong ? "its arguments or environment are too long." : `${messageOf(error)}.`);
  }
  for (const pipe of child.stdio ?? []) pipe?.on("error", () => {});
  // By a pipe: arguments show in the process table, and LD_PRELOAD must not act on bubblewrap itself.
  const variables = Object.entries(env).map(([name, value]) => `--setenv\0${name}\0${value}\0`);
  (child.stdio?.at(ARGUMENTS_FD) as Writable | undefined)?.end(variables.join(""));
  return child;
}
