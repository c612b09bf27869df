/** How a program ended. Check `limit` and `stopped` first: a program that was cut short may still exit with 0. */
export interface Exit {
  code: number | null;
  /** In a sandbox, as in a shell, the codes 129 to 159 are read as signals. */
  signal: string | null;
  /** The limit that it passed. Output beyond the limit was dropped. */
  limit?: "time" | "cpu" | "memory" | "output";
  /** `stop()` or the abort signal reached it while it ran. */
  stopped?: true;
}

/** Words that follow a program's name, as in "exited with code 3" or "passed its time limit and was stopped". */
export function describeExit({ code, signal, limit, stopped }: Exit): string {
  if (limit) return `passed its ${limit === "cpu" ? "CPU" : limit} limit and was stopped`;
  if (stopped) return "was stopped";
  return signal ? `was killed by ${signal}` : `exited with code ${code}`;
}
