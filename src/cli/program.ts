import { Command, Option } from "commander";
import { NEEDS } from "../advisor/job.ts";
import { DEFAULT_DATABASE } from "../create-runtime.ts";
import { EVAL_DATABASE } from "../eval/database.ts";
import type { AdviseFlags } from "./advise-command.ts";
import { approve, cancel, deny, raise, resolve, revise, signal } from "./answer-commands.ts";
import { chat } from "./chat-command.ts";
import type { CheckFlags } from "./check-command.ts";
import type { EvalFlags } from "./eval-command.ts";
import type { ExploreFlags } from "./explore-command.ts";
import { amount, count, gather, lineRange, share, speedUp, whole } from "./flag-values.ts";
import type { GovernFlags } from "./govern-command.ts";
import type { GraphFlags } from "./graph-command.ts";
import type { CommonFlags, Invocation } from "./invocation.ts";
import { artifact, mailboxes, notes, submit, type WorkFlags, work } from "./mailbox-commands.ts";
import { MANIFEST } from "./manifest.ts";
import type { McpFlags } from "./mcp-command.ts";
import type { MigrateFlags } from "./migrate-command.ts";
import { list, show, trace } from "./read-commands.ts";
import { fork, resume, run } from "./run-commands.ts";
import type { ServeFlags } from "./serve-command.ts";
import type { TokenFlags } from "./token-command.ts";
import type { PruneFlags } from "./upkeep-commands.ts";
import { usage } from "./usage-command.ts";
import type { VerifyFlags } from "./verify-command.ts";

/** A parsed command line, ready to be carried out. It resolves with the exit code. */
export interface Order {
  flags: CommonFlags;
  perform(invocation: Invocation): Promise<number>;
}

const STATUSES = [
  "queued",
  "running",
  "waiting",
  "done",
  "failed",
  "denied",
  "exhausted",
  "cancelled",
  "unknown",
];
const MODEL =
  "openai:NAME, anthropic:NAME, google:NAME, or an OpenAI-compatible URL#NAME; repeat it for fallbacks";
const TEMPORAL = "use the Temporal cluster at HOST:PORT[/NAMESPACE[/QUEUE]]";
const ASK = "show each review and ask for the answer here";

/**
 * Every command and its flags. Parsing a line gives `take` its order.
 * @public to the script that reports the API.
 */
export function commandLine(take: (order: Order) => void): Command {
  const { version } = MANIFEST;
  const program = new Command("keelson")
    .description("Run workflows, and answer the ones that wait for a person.")
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .addHelpText(
      "after",
      "\nrun and resume exit 0 for done, 3 for waiting, 1 for any other ending, 2 for wrong usage or input.",
    );

  const add = <Flags>(
    syntax: string,
    description: string,
    perform: (invocation: Invocation, id: string, flags: Flags) => Promise<number>,
    database = DEFAULT_DATABASE,
  ): Command => {
    const command = program
      .command(syntax)
      .description(description)
      .option("--db <path|url>", `a SQLite file or a postgres:// URL (default: ${database})`)
      .option("--json", "print one JSON document on stdout");
    return command.action(() => {
      take({
        flags: command.opts(),
        perform: (invocation) => perform(invocation, command.args[0] ?? "", command.opts() as Flags),
      });
    });
  };
  const withCode = (command: Command): Command =>
    command
      .option("--file <path>", "the workflow's file, if it has moved or is not in this project")
      .option("--model <spec>", "another model than the one that the run was started with", gather);
  const answering = (command: Command): Command =>
    withCode(command).option("--note <text>", "kept with the answer");

  add(
    "init [example]",
    "write a project to start from: a small one, or brief, diligence, lending, noc or triage",
    async (invocation, example, flags: { dir?: string }) =>
      (await import("./init-command.ts")).init(invocation, example, flags),
    "none",
  ).option("--dir <folder>", "where to write it (default: here)");
  add("run <file>", "run a workflow until it ends or needs a person", run)
    .option("--input <json>", "the input: JSON, @FILE, or @- for standard input")
    .option("--key <key>", "the same key with the same input resumes the same run")
    .option("--tenant <name>", "whose it is: keys and memory are kept apart by tenant")
    .option("--temporal <address>", TEMPORAL)
    .option("--model <spec>", MODEL, gather)
    .option("--ask", ASK);
  withCode(add("resume <run>", "carry on a run that was interrupted or answered", resume)).option(
    "--ask",
    ASK,
  );
  withCode(add("fork <run>", "start a new run from a node, on this one's recorded results", fork))
    .requiredOption("--from <node>", "the top-level node to run again from")
    .option("--repeat-effects", "send effects again without asking")
    .option("--ask", ASK);
  const migrating: Command = add(
    "migrate <file> [run...]",
    "move unfinished runs to the version in a workflow's file or a configuration",
    async (invocation, _, flags: MigrateFlags) =>
      (await import("./migrate-command.ts")).migrate(invocation, migrating.args, flags),
  )
    .option("--all", "every unfinished run that has another version")
    .option("--rename <old=new>", "a node has a new name; a nested one is workflow/node", gather)
    .option("--drop <node>", "a node is gone on purpose", gather)
    .option("--dry-run", "only say what would happen")
    .option("--note <text>", "kept in each journal");
  const upkeep = (): Promise<typeof import("./upkeep-commands.ts")> => import("./upkeep-commands.ts");
  add(
    "prune",
    "remove finished runs by age, and what only they stored",
    async (invocation, _, flags: PruneFlags) => (await upkeep()).prune(invocation, flags),
  )
    .requiredOption("--older-than <duration>", "how long ago they ended, such as 30d")
    .option("--workflow <name>", "only runs of this workflow")
    .option("--tenant <name>", "only runs of this tenant")
    .option("--status <status>", "only runs with this ending")
    .option("--dry-run", "only count them");
  add("backup <file>", "write a SQLite copy of the database, while workers go on", async (invocation, file) =>
    (await upkeep()).backup(invocation, file),
  );
  add(
    "export <file>",
    "write the whole database as JSON Lines, compressed if the name ends in .gz",
    async (invocation, file) => (await upkeep()).exportAll(invocation, file),
  );
  add("import <file>", "fill an empty database from an export", async (invocation, file) =>
    (await upkeep()).importAll(invocation, file),
  );
  const configured = (command: Command): Command =>
    command.option("--config <file>", "the configuration (default: keelson.config.ts)");
  configured(add("submit <mailbox>", "hand a task to a mailbox", submit))
    .option("--input <json>", "the input: JSON, @FILE, or @- for standard input")
    .option("--key <key>", "the same key with the same input is the same task")
    .option("--tenant <name>", "whose it is: keys and memory are kept apart by tenant")
    .option("--correlation <id>", "follows the task through every task that it hands on")
    .option("--priority <n>", "a higher one goes first within the mailbox (default: 0)", Number)
    .option("--temporal <address>", TEMPORAL)
    .option("--wait", "wait until it ends or needs a person, and exit as run does");
  configured(
    add("work", "serve the mailboxes until told to stop", (invocation, _, flags: WorkFlags) =>
      work(invocation, flags),
    ),
  )
    .option("--mailbox <name>", "serve only this one; repeat it for more", gather)
    .option("--slots <n>", "the most tasks in hand at once (default: 32)", count)
    .option("--temporal <address>", TEMPORAL)
    .option("--grace <duration>", "how long tasks in hand get when it is told to stop", "30s")
    .option("--model <spec>", MODEL, gather);
  add(
    "serve [file]",
    "serve the API and the console, and carry on the runs and mailboxes of a file",
    async (invocation, file, flags: ServeFlags) =>
      (await import("./serve-command.ts")).serve(invocation, file, flags),
  )
    .option("--port <n>", "0 takes any that is free (default: 7433)", whole)
    .option("--host <address>", "where to listen (default: 127.0.0.1)")
    .option("--origin <url>", "where people reach it, if not on loopback; repeat it for more", gather)
    .option("--temporal <address>", TEMPORAL)
    .option(
      "--webhook <url>",
      "tell it of reviews and unknown effects, signed with KEELSON_WEBHOOK_SECRET",
      gather,
    )
    .option("--no-link", "print no sign-in link")
    .option("--grace <duration>", "how long running attempts get when it is told to stop", "30s")
    .option("--model <spec>", MODEL, gather);
  add(
    "mcp [file]",
    "offer a file's workflows as MCP tools, on standard input and output",
    async (invocation, file, flags: McpFlags) =>
      (await import("./mcp-command.ts")).mcp(invocation, file, flags),
  )
    .option("--wait <duration>", "how long a call waits for its run before it gives the id (default: 20s)")
    .option("--tenant <name>", "whose runs it starts and shows")
    .option("--temporal <address>", TEMPORAL)
    .option("--model <spec>", MODEL, gather);
  const granting: Command = add(
    "token <action> [name]",
    "create, list or revoke the server's tokens, set their roles, or print a sign-in link",
    async (invocation, _, flags: TokenFlags) =>
      (await import("./token-command.ts")).token(invocation, granting.args, flags),
  )
    .option(
      "--role <role>",
      "viewer, reviewer, operator, admin, or a review's own; repeat it for more",
      gather,
    )
    .option("--tenant <tenant>", "confine it to one tenant's runs")
    .option("--expires <duration>", "how long a new token lasts, such as 90d (default: until it is revoked)")
    .option("--url <url>", "the console's address, for a link (default: http://127.0.0.1:7433)");
  const fetching: Command = add(
    "artifact <task> <name>",
    "print what a task's worker printed or left",
    (invocation, _, flags: { attempt?: number }) => artifact(invocation, fetching.args, flags),
  ).option("--attempt <n>", "of this attempt (default: the last that has it)", count);
  add("mailboxes", "count each mailbox's unfinished tasks", mailboxes);
  configured(add("notes <role>", "show or change a role's notes", notes))
    .option("--at <version>", "an earlier version", count)
    .option("--change <json>", "a change, with any of role, state and decisions: JSON or @FILE");
  add("chat <file>", "talk with an agent, in a thread that is kept", chat)
    .option("--temporal <address>", TEMPORAL)
    .option("--thread <id>", "the thread to carry on, or to start")
    .option("--model <spec>", MODEL, gather);
  const evaluating: Command = add(
    "eval <file> [other]",
    "run a workflow over a data set and score it, or compare two variants",
    async (invocation, _, flags: EvalFlags) =>
      (await import("./eval-command.ts")).evaluateFiles(invocation, evaluating.args, flags),
    EVAL_DATABASE,
  )
    .requiredOption("--data <file>", "the cases: CSV, TSV, JSONL or a JSON array")
    .option("--model <spec>", "the model; give it twice to compare two", gather)
    .option("--score <scorer>", "equals, contains or near:TOLERANCE; repeat it for more", gather)
    .option("--input-column <name>", "the column that holds the input (default: input)")
    .option("--expected-column <name>", "the column that holds the expected value (default: expected)")
    .addOption(new Option("--decimal <mark>", "the decimal mark of a CSV file's numbers").choices([".", ","]))
    .option("--limit <n>", "run only the first cases", count)
    .option("--repeats <n>", "runs of each case (default: 1)", count)
    .option("--concurrency <n>", "runs at a time (default: 4)", count)
    .option("--min-accepted <share>", "exit 1 if the last variant's accepted share is lower", share)
    .option("--out <file>", "write every result to a .jsonl or .csv file")
    .option("--key <key>", "the same key takes up the same runs, and scores them again")
    .option("--send-effects", "allow a workflow with effects, which are really sent")
    .option("--approve", "approve every review, unread");
  add(
    "check <file>",
    "check a workflow, bound what a run can use and, with --db, list the runs that it would strand",
    async (invocation, file, flags: CheckFlags) =>
      (await import("./check-command.ts")).check(invocation, file, flags),
    "none",
  ).option("--model <spec>", "the model to price calls at; repeat it for fallbacks", gather);
  add(
    "patterns",
    "print the matrix of patterns",
    async (invocation) => (await import("./advise-command.ts")).patterns(invocation),
    "none",
  );
  add(
    "advise [file]",
    "choose a topology and patterns for a job, from flags, a JSON or YAML file, or questions",
    async (invocation, file, flags: AdviseFlags) =>
      (await import("./advise-command.ts")).adviseOn(invocation, file, flags),
    "none",
  )
    .option("--time <duration>", "for the job, or for each item of a stream, such as 60s or 4h")
    .option("--volume <n|stream>", "how many items (default: 1)")
    .option("--authority <kinds>", "advisory (the default), low-risk, irreversible or mixed")
    .option("--miss-cost <n>", "of letting a problem through, in any unit (default: 1)")
    .option("--false-alarm-cost <n>", "of raising one that is not there (default: 1)")
    .option(
      "--needs <needs>",
      `with commas between: ${Object.keys(NEEDS).join(", ")}`,
      (text, earlier?: string) => (earlier ? `${earlier},${text}` : text),
    )
    .option("--usd <n>", "the most dollars for the job, or for each item of a stream")
    .option("--rate <n>", "a stream's items a minute (default: 60)")
    .option("--input-price <usd>", "of a million tokens of prompt (default: 3)")
    .option("--output-price <usd>", "of a million tokens of reply (default: 15)")
    .option("--tokens-per-second <n>", "how fast the model writes (default: 60)")
    .option("--item-tokens <n>", "the size of an item (default: 2000)")
    .option("--concurrency <n>", "how many items at once (default: 16)")
    .option("--ask", "ask for what is not given")
    .option("--scaffold <dir>", "write a project that follows the advice");
  add(
    "graph <file>",
    "print a workflow as a diagram",
    async (invocation, file, flags: GraphFlags) =>
      (await import("./graph-command.ts")).graph(invocation, file, flags),
    "none",
  ).addOption(
    new Option("--format <format>", "the diagram's language").choices(["mermaid", "dot"]).default("mermaid"),
  );
  const verifying: Command = add(
    "verify [run]",
    "check stored runs against their hash chains and the invariants",
    async (invocation, _, flags: VerifyFlags) =>
      (await import("./verify-command.ts")).verify(invocation, verifying.args[0], flags),
  ).option("--file <path>", "the workflow's file, whose invariants are checked too");
  add(
    "explore <file>",
    "run a workflow down every path within a bound, with nothing real behind it",
    async (invocation, file, flags: ExploreFlags) =>
      (await import("./explore-command.ts")).exploreFile(invocation, file, flags),
    "none",
  )
    .option("--input <json>", "a typical input: JSON or @FILE; repeat it for more", gather)
    .option("--bound <n>", "take every path with up to this many surprises (default: 2)", whole)
    .option("--samples <n>", "paths with more, picked at random (default: 50)", whole)
    .option("--seed <n>", "for those picks (default: 1)", whole)
    .option("--time <duration>", "when to stop, and say how far it got (default: 2m)")
    .option("--allow <rule>", "a suspicion that is meant, as RULE or RULE:NODE", gather)
    .option("--real <name>", "an effect or tool whose own code runs, against the stand-ins", gather)
    .option("--strict", "exit 1 unless it was exhaustive and reached every node and edge")
    .option("--replay <file>", "take only the path of a saved counterexample");
  add("record <run>", "save a run, to replay it in a test", async (invocation, id, flags: { out?: string }) =>
    (await import("./record-command.ts")).recordRun(invocation, id, flags),
  ).option("--out <file>", "where to write it (default: standard output)");
  add("usage <run>", "explain where a run's tokens went", usage);
  add("list", "list runs, newest first", (invocation, _, flags: Parameters<typeof list>[1]) =>
    list(invocation, flags),
  )
    .addOption(new Option("--status <status>", "only runs with this status").choices(STATUSES))
    .option("--workflow <name>", "only runs of this workflow")
    .option("--mailbox <name>", "only tasks of this mailbox")
    .option("--correlation <id>", "only runs with this correlation id")
    .option("--tenant <name>", "only runs of this tenant")
    .option("--limit <n>", "the most to list", count, 50);
  add("show <run>", "show where a run or nested run stands", show);
  add("trace <run>", "print what happened in a run or nested run", trace)
    .option("--stacks", "print the stack of each error thrown")
    .option("--critical-path", "explain where its time went, and what would shorten it")
    .option(
      "--faster <node[=factor]>",
      "what if this node were faster (default: twice); repeat it for more",
      speedUp,
    );
  add(
    "govern [file]",
    "store a large output (default: standard input), and print the excerpt that an agent would see",
    async (invocation, file, flags: GovernFlags) =>
      (await import("./govern-command.ts")).govern(invocation, file, flags),
    "none",
  )
    .option("--lines <a-b>", "print these lines", lineRange)
    .option("--column <n>", "with --lines, start the first line here", count)
    .option("--search <text>", "find a text, in any letter case")
    .option("--from <line>", "with --search, start at this line", count)
    .option("--select <jsonpath>", "select from JSON, as in $.items[0].name")
    .option("--max-bytes <n>", "the most to print", count, 4096);
  answering(add("approve <id>", "approve a waiting review", approve)).option(
    "--digest <digest>",
    "the digest of the payload that you reviewed (required)",
  );
  answering(add("deny <id>", "deny a waiting review", deny)).option(
    "--digest <digest>",
    "deny only if this is still the payload",
  );
  answering(add("revise <id>", "replace the payload of a review; it then faces every guard again", revise))
    .option("--value <json>", "the new payload: JSON or @FILE (default: open it in $EDITOR)")
    .option("--digest <digest>", "revise only if this is still the payload");
  answering(add("resolve <id>", "say what became of an unknown effect", resolve))
    .option("--happened", "it happened: carry on")
    .option("--absent", "it did not happen and no longer can: send it again")
    .option("--abandon", "give up: the run ends as unknown")
    .option("--receipt <json>", "with --happened, what the target shows");
  answering(add("raise <id>", "add to a budget that has run out and waits", raise))
    .option("--tokens <n>", "more tokens", amount)
    .option("--usd <n>", "more dollars", amount)
    .option("--calls <n>", "more calls", amount)
    .option("--bytes <n>", "more stored bytes", amount)
    .option("--time <duration>", "more time from now, such as 10m");
  const signalling: Command = answering(
    add(
      "signal <run> <name>",
      "send a signal to a run or nested run",
      (invocation, _, flags: Parameters<typeof signal>[2]) => signal(invocation, signalling.args, flags),
    ),
  )
    .option("--value <json>", "its value: JSON or @FILE")
    .option("--key <key>", "sent again with the same key, it is delivered once");
  answering(add("cancel <run>", "cancel a run or nested run", cancel));

  return program;
}

/** Reads a command line. It throws Commander's error for wrong usage, and after printing help. */
export function parseOrder(argv: string[]): Order | undefined {
  let order: Order | undefined;
  commandLine((parsed) => {
    order = parsed;
  }).parse(argv, { from: "user" });
  return order;
}
