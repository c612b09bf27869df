import type { RunResult, Runtime } from "keelson";

export function target(what: string, met: boolean): void {
  console.log(`${met ? "met   " : "MISSED"}  ${what}`);
  if (!met) process.exitCode = 1;
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

/** Approves the review that a run waits for, if any, and gives its output. */
export async function approved<Output>(runtime: Runtime, run: RunResult<Output>): Promise<Output> {
  const [review] = run.waiting;
  if (review?.kind === "review") await runtime.approve(review.id, { digest: review.digest, by: "benchmark" });
  const { status, output, error } = await runtime.resume(run.id);
  if (status !== "done") throw new Error(`The run is ${status}. ${error?.message ?? ""}`);
  return output as Output;
}
