import { spawn } from "node:child_process";
import type { Socket } from "node:net";

/**
 * Keeps a list of sessions from lines such as "+12" and "-12". Its input ends when the host dies, however
 * it dies, and it then kills them: by process group, and through /proc for members that changed group.
 */
const SCRIPT = `
trap '' HUP INT TERM
live=' '
while read -r line; do
  id=\${line#?}
  case $line in
    +*) case $live in *" $id "*) ;; *) live="$live$id " ;; esac ;;
    -*) case $live in *" $id "*) live="\${live%% $id *} \${live#* $id }" ;; esac ;;
  esac
done
[ "$live" = ' ' ] && exit
for id in $live; do kill -s KILL -- "-$id"; done
for file in /proc/[0-9]*/stat; do
  read -r line <"$file" || continue
  set -- \${line##*) }
  case $live in *" $4 "*) kill -s KILL -- "-$3" ;; esac
done`;

/**
 * What a new process runs first, with the watchdog's input as descriptor 3. It enlists itself, and that
 * input cannot end while it holds it, so there is no moment at which the host's death would miss it.
 */
export const ENLIST = 'echo "+$$" >&3 || exit; exec 3>&-';

const watched = new Set<number>();
let input: Socket | undefined;

/** The input of this process's one watchdog, which is started on first use and never keeps the host alive. */
export function watchdogInput(): Socket | undefined {
  if (input?.writable) return input;
  const child = spawn("/bin/sh", ["-c", SCRIPT, "keelson-watchdog"], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.on("error", () => {}).unref();
  if (child.pid === undefined) return undefined;
  child.on("exit", () => watched.size > 0 && watchdogInput());
  input = (child.stdin as Socket).on("error", () => {}).unref();
  for (const session of watched) input.write(`+${session}\n`);
  return input;
}

/** Remembers a session for the next watchdog, should this one die. Call the result once the session is empty. */
export function watch(session: number): () => void {
  watched.add(session);
  return () => {
    watched.delete(session);
    input?.write(`-${session}\n`);
  };
}
