import { constants } from "node:os";
import { CommanderError } from "commander";
import { type ErrorCode, KeelsonError, messageOf } from "../core/error.ts";
import { withoutPassword } from "../values/database-url.ts";
import { Invocation } from "./invocation.ts";
import { type Order, parseOrder } from "./program.ts";

/** Failures that the user mends by typing something else. */
const WRONG_USE = new Set<ErrorCode>([
  "invalid_workflow",
  "invalid_input",
  "invalid_option",
  "unstorable",
  "key_conflict",
  "not_found",
  "pruned",
  "not_editable",
  "workflow_missing",
  "sandbox_unavailable",
  "database_corrupt",
  "database_foreign",
  "database_newer",
  "database_unavailable",
]);

function complain(invocation: Invocation, error: unknown): number {
  const { terminal, hint, driving } = invocation;
  const ours = error instanceof KeelsonError ? error : undefined;
  const passing = ours?.code === "disk_full" || ours?.code === "database_busy";
  const message = messageOf(error) + (passing && driving ? `\nThen: ${hint("resume", driving)}` : "");
  invocation.progress.pause();
  terminal.note(`keelson: ${message}`);
  if (process.env.KEELSON_DEBUG) terminal.note(String(Object(error).stack));
  if (terminal.json)
    terminal.result(
      { error: { name: Object(error).name, code: ours?.code, message, ...ours?.details } },
      String,
    );
  return ours && WRONG_USE.has(ours.code) ? 2 : 1;
}

/** Settles when the process is told to stop, or user code throws outside any attempt. */
function interruption(invocation: Invocation): Promise<NodeJS.Signals> {
  process.on("unhandledRejection", (reason) =>
    invocation.terminal.note(`warning: a promise that no step awaited was rejected: ${messageOf(reason)}`),
  );
  return new Promise((resolve, reject) => {
    const interrupted = (signal: NodeJS.Signals): void => {
      const { onInterrupt, onStop } = invocation;
      invocation.onInterrupt = undefined;
      if (onInterrupt && signal === "SIGINT") {
        onInterrupt();
        return;
      }
      // A second signal ends the process at once.
      process.off("SIGINT", interrupted).off("SIGTERM", interrupted);
      if (onStop) onStop();
      else resolve(signal);
    };
    process.on("SIGINT", interrupted).on("SIGTERM", interrupted);
    process.on("uncaughtException", reject);
    // Node would exit in silence, with code 13, if a workflow file waited for something that cannot come.
    process.once("beforeExit", () =>
      reject(
        new KeelsonError(
          "invalid_workflow",
          "The workflow's code is waiting for a promise that can never settle.",
        ),
      ),
    );
  });
}

function wrongUsage(argv: string[], error: CommanderError): Order {
  const problem =
    error.code === "commander.help"
      ? "Name a command."
      : error.message.replace(/^error: /, "").replace(/\S+/g, withoutPassword);
  return {
    flags: { json: argv.includes("--json") },
    perform: () => Promise.reject(new KeelsonError("invalid_option", `${problem}\nFor help, add --help.`)),
  };
}

/** Carries out a command line, and resolves with its exit code. */
export async function main(argv: string[]): Promise<number> {
  // A reader that has seen enough, as `head` has, is no failure.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  let order: Order | undefined;
  try {
    order = parseOrder(argv);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) order = wrongUsage(argv, error);
  }
  if (!order) return 0;

  const invocation = new Invocation(order.flags);
  const { terminal, hint } = invocation;
  // Exit code 0 means done, so a workflow that ends the process must not give it.
  const cutShort = (): void => {
    const resume = invocation.driving ? ` The run is kept: ${hint("resume", invocation.driving)}` : "";
    process.exitCode = complain(invocation, new Error(`The workflow's code called process.exit().${resume}`));
  };
  process.on("exit", cutShort);
  let code: number;
  try {
    const outcome = await Promise.race([order.perform(invocation), interruption(invocation)]);
    code = typeof outcome === "number" ? outcome : 128 + constants.signals[outcome];
    if (typeof outcome !== "number" && invocation.driving) {
      await invocation.close();
      terminal.note(`\nInterrupted. Nothing is lost: ${hint("resume", invocation.driving)}`);
    }
  } catch (error) {
    code = complain(invocation, error);
  }
  await invocation.close().catch(() => {});
  process.off("exit", cutShort);
  await terminal.drained();
  return code;
}
