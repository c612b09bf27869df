import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf } from "../core/error.ts";
import { issuesIn } from "../executor/roles.ts";
import type { Context } from "../graph/context.ts";
import { inspect, isSchema, spellIssues } from "../graph/schema.ts";
import { type Duration, Settings } from "../graph/settings.ts";
import { describeExit, startProcess } from "../process/index.ts";
import { oneLine } from "../values/one-line.ts";
import { envOf, sandboxOf } from "./command.ts";
import type { Claim, Evidence, Mailbox } from "./mailbox.ts";

const PROBE_TIMEOUT_MS = 30_000;
const MAX_PROBE_BYTES = 64 * 2 ** 20;
/** File systems keep times more coarsely than the clock. */
const MTIME_SLACK_MS = 20;
const PARTS = {
  file: ["file", "contains"],
  command: ["command", "timeout"],
  url: ["url", "status", "contains"],
};

type Kind<Key extends string> = Extract<Evidence, Record<Key, unknown>>;

/** The checks of a mailbox's contract, refusing any that could not be made. */
export function contractOf({ evidence = [] }: Mailbox, settings: Settings): Evidence[] {
  const contract: Evidence[] = [evidence].flat();
  for (const check of contract) {
    if (typeof check === "function" || isSchema(check)) continue;
    const [kind, parts] =
      Object.entries(PARTS).find(([name]) => name in Object(check)) ??
      settings.refuse(
        "evidence is a schema, a function, { file }, { command } or { url }, or a list of those.",
      );
    settings.only(check, parts, `the parts of ${kind} evidence`);
    if ("command" in check) {
      assertCommand(check.command, settings);
      settings.duration(check.timeout, "an evidence command's timeout");
    } else if (!["string", "function"].includes(typeof Reflect.get(check, kind))) {
      settings.refuse(`the ${kind} of its evidence must be text, or a function of the claim.`);
    } else if ("url" in check && typeof check.url === "string" && !/^https?:\/\/./i.test(check.url)) {
      settings.refuse("the url of its evidence must start with http:// or https://.");
    }
  }
  return contract;
}

export function assertCommand(command: unknown, settings: Settings): void {
  if (!Array.isArray(command) || !command[0] || command.some((word) => typeof word !== "string"))
    settings.refuse('a command is a list of a program and its arguments, such as ["python3", "worker.py"].');
}

function textOf(given: string | ((claim: Claim) => string), claim: Claim): string {
  const text: unknown = typeof given === "function" ? given(claim) : given;
  if (typeof text !== "string" || text === "")
    throw new Error(`It needs text to look for, and was given ${JSON.stringify(text)}.`);
  return text;
}

async function holds(
  content: AsyncIterable<Uint8Array>,
  text: string,
  mostBytes = Infinity,
): Promise<boolean> {
  const wanted = Buffer.from(text);
  let [seam, bytes] = [Buffer.alloc(0), 0];
  for await (const chunk of content) {
    const joined = Buffer.concat([seam, chunk]);
    if (joined.includes(wanted)) return true;
    seam = joined.subarray(Math.max(0, joined.length - wanted.length));
    bytes += chunk.length;
    if (bytes > mostBytes) break;
  }
  return false;
}

async function checkFile(
  { file, contains }: Kind<"file">,
  claim: Claim,
  cwd: string,
  since: number,
): Promise<string | false> {
  const name = textOf(file, claim);
  const path = resolve(cwd, name);
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile()) return found ? `${name} is not a plain file.` : `There is no file ${name}.`;
  if (found.size === 0) return `${name} is empty.`;
  // A copy may keep an old time of change, but not an old time of arrival.
  if (found.ctimeMs < since - MTIME_SLACK_MS) return `${name} is older than the task.`;
  const text = contains === undefined ? undefined : textOf(contains, claim);
  return (
    text !== undefined &&
    !(await holds(createReadStream(path), text)) &&
    `${name} does not contain ${JSON.stringify(oneLine(text))}.`
  );
}

async function checkUrl(
  { url, status, contains }: Kind<"url">,
  claim: Claim,
  { signal }: Context,
): Promise<string | false> {
  const address = textOf(url, claim);
  const shown = address.replace(/\?.*/, "");
  const limited = AbortSignal.any([signal, AbortSignal.timeout(PROBE_TIMEOUT_MS)]);
  // A redirect to a login page must not pass for the thing itself.
  const response = await fetch(address, { signal: limited, redirect: "manual" }).catch((error: unknown) => {
    throw new Error(`${shown} gave no answer (${Object(Object(error).cause).code ?? messageOf(error)}).`);
  });
  try {
    if (status === undefined ? !response.ok : response.status !== status)
      return `${shown} answered ${response.status}.`;
    const text = contains === undefined ? undefined : textOf(contains, claim);
    const lacking =
      text !== undefined && !(response.body && (await holds(response.body, text, MAX_PROBE_BYTES)));
    return lacking && `${shown} does not contain ${JSON.stringify(oneLine(text))}.`;
  } finally {
    await response.body?.cancel().catch(() => {});
  }
}

async function checkCommand(
  { command, timeout = "5m" }: Kind<"command">,
  claim: Claim,
  mailbox: Mailbox,
  context: Context,
): Promise<string | false> {
  const own = "command" in mailbox ? mailbox : { command, evidence: [] };
  const box = sandboxOf(own);
  const scratch = claim.scratch === undefined ? [] : [claim.scratch];
  const checker = await startProcess({
    command,
    cwd: resolve(own.cwd ?? "."),
    env: { ...envOf(own, context), KEELSON_KEY: claim.key, KEELSON_SCRATCH: claim.scratch ?? "" },
    sandbox: box && { ...box, read: [...(box.read ?? []), ...(box.write ?? []), ...scratch], write: [] },
    timeMs: new Settings("evidence").duration(timeout as Duration, "timeout"),
    signal: context.signal,
  });
  let said = "";
  for (const stream of [checker.stdout, checker.stderr])
    stream.setEncoding("utf8").on("data", (text: string) => {
      said = (said + text).slice(-500);
    });
  checker.stdin.end(`${JSON.stringify(claim)}\n`);
  const exit = await checker.ended;
  return (
    (exit.code !== 0 || exit.limit !== undefined) &&
    `The check ${command.join(" ")} ${describeExit(exit)}${said.trim() && `: ${said.trim()}`}`
  );
}

/**
 * What speaks against a claim, or nothing if the whole contract holds. The checks run in order and stop at the first
 * that fails, so a later one may rely on a schema before it. It throws if a check cannot say.
 */
export async function problemWith(
  contract: readonly Evidence[],
  claim: Claim,
  mailbox: Mailbox,
  since: number,
  context: Context,
): Promise<string | undefined> {
  for (const check of contract) {
    let problem: string | false;
    if (isSchema(check)) {
      const result = await inspect(check, claim.output);
      problem = "issues" in result && `Its output is not valid: ${spellIssues(result.issues)}`;
    } else if (typeof check === "function") {
      problem = spellIssues(issuesIn(await check(claim, context), "The evidence function"));
    } else if ("file" in check) {
      problem = await checkFile(check, claim, ("cwd" in mailbox && mailbox.cwd) || ".", since);
    } else {
      problem = await ("url" in check
        ? checkUrl(check, claim, context)
        : checkCommand(check, claim, mailbox, context));
    }
    if (problem) return problem;
  }
  return undefined;
}
