// Evidence and effect records against trusting exit codes and retrying blindly.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createRuntime, mailbox } from "../../dist/index.js";
import { Random } from "../../src/testing/random.ts";
import { type Findings, interleaved, mean, share, type Terms, timed } from "./figures.ts";

const ATTEMPTS = 3;
const FAULTS = ["lies", "dies-before", "dies-after"];

// It reads a line with a file's name and the fault of each attempt. Its work is to add a line to that file.
const WORKER = `read -r task; set -- $(printf %s "$task" | sed 's/.*"input":"\\([^"]*\\)".*/\\1/')
file=$1; echo >> "$file.tries"; shift $(wc -l < "$file.tries")
case $1 in lies) exit 0;; dies-before) kill -9 $$;; esac
echo paid >> "$file"
[ "$1" != dies-after ] || kill -9 $$`;

export async function evidence({ folder, trials }: Terms): Promise<Findings> {
  const fileOf = (input: string): string => join(folder, input.split(" ")[0]);
  const paying = mailbox({
    command: ["sh", "-c", WORKER],
    cwd: folder,
    sandbox: false,
    attempts: ATTEMPTS,
    retryDelay: 1,
    evidence: { file: ({ input }) => fileOf(input) },
  });
  const runtime = await createRuntime({ db: join(folder, "runs.db"), mailboxes: { paying } });
  await runtime.work();
  const blindly = async (input: string): Promise<string> => {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const failure = await new Promise((ended) =>
        execFile("sh", ["-c", WORKER], { cwd: folder }, ended).stdin.end(`${JSON.stringify({ input })}\n`),
      );
      if (!failure) return "done";
    }
    return "failed";
  };
  const arm =
    (name: string, run: (input: string) => Promise<string>) => async (faults: string[], index: number) => {
      const input = [`${name}-${index}`, ...faults].join(" ");
      const [status, ms] = await timed(() => run(input));
      return {
        status,
        ms,
        times: existsSync(fileOf(input)) ? readFileSync(fileOf(input), "utf8").split("\n").length - 1 : 0,
      };
    };
  const random = new Random(1);
  const schedules = Array.from({ length: 5 * trials }, () =>
    Array.from({ length: ATTEMPTS }, () => FAULTS[random.between(0, 9)] ?? "works"),
  );
  const results = await interleaved(schedules, {
    "evidence and records": arm(
      "ours",
      async (input) => (await runtime.resume((await runtime.submit("paying", input)).id)).status,
    ),
    "exit codes and retries": arm("blind", blindly),
  });
  await runtime.close();
  const rows = results.map(([name, all]) => {
    const where = (test: (result: (typeof all)[0]) => boolean): string => share(all.map(test));
    return [
      name,
      {
        "done, once": where(({ status, times }) => status === "done" && times === 1),
        "false success": where(({ status, times }) => status === "done" && times === 0),
        doubled: where(({ times }) => times > 1),
        unknown: where(({ status }) => status === "waiting"),
        failed: where(({ status }) => status === "failed" || status === "exhausted"),
        ms: mean(all.map(({ ms }) => ms)),
      },
    ];
  });
  const basis = `${schedules.length} payments by a shell worker. Of its attempts, a tenth exit 0 with nothing done, a tenth die before paying and a tenth after.`;
  return {
    rows: Object.fromEntries(rows),
    basis: `${basis} Both arms meet the same faults. There is no model.`,
  };
}
