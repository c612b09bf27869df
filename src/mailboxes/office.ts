import { jsonSchemaOf } from "../agent/json-schema.ts";
import { KeelsonError } from "../core/error.ts";
import { isWorkflow } from "../graph/program.ts";
import { Settings } from "../graph/settings.ts";
import { assertSandboxWorks, checkEnvironment, checkSandbox } from "../process/index.ts";
import type { Catalog } from "../runtime/catalog.ts";
import type { Office } from "../runtime/post-office.ts";
import type { Queue } from "../runtime/queues.ts";
import { assertCommand } from "./evidence.ts";
import { Feeder } from "./feeder.ts";
import type { CommandMailbox, Mailbox } from "./mailbox.ts";
import { receiptsOf } from "./receipts.ts";
import { taskWorkflow } from "./task-workflow.ts";

const COMMON = [
  "concurrency",
  "rateLimit",
  "priority",
  "budget",
  "sources",
  "attempts",
  "retryDelay",
  "escalate",
  "evidence",
];
const COMMAND = [
  "command",
  "input",
  "work",
  "cwd",
  "env",
  "sandbox",
  "timeout",
  "resident",
  "role",
  "instructions",
  "handsTo",
  "reserve",
  "resource",
];

function checkCommand(mailbox: CommandMailbox, names: readonly string[], settings: Settings): void {
  const { command, work = "effect", sandbox, role, handsTo = [], reserve = {}, resource } = mailbox;
  assertCommand(command, settings);
  if (!["read", "idempotent", "effect"].includes(work))
    settings.refuse('work must be "read", "idempotent" or "effect".');
  if (work === "read" && resource !== undefined) settings.refuse("work that only reads holds no resource.");
  if (sandbox) checkSandbox(sandbox, settings);
  if (role !== undefined) settings.name(role, "its role");
  settings.only(reserve, ["tokens", "usd"], "the amounts to reserve");
  settings.budget(reserve);
  for (const name of ["tokens", "usd"] as const)
    if ((reserve[name] ?? 0) > (mailbox.budget?.[name] ?? Infinity))
      settings.refuse(`it reserves more ${name} for one attempt than its budget has.`);
  if (typeof mailbox.env !== "function") checkEnvironment(mailbox.env, settings);
  if (!Array.isArray(handsTo)) settings.refuse("handsTo must be a list of mailboxes.");
  for (const name of handsTo)
    if (!names.includes(name)) settings.refuse(`it hands tasks to "${name}", and there is no such mailbox.`);
}

function queueOf(name: string, mailbox: Mailbox, names: readonly string[], catalog: Catalog): Queue {
  const settings: Settings = new Settings(`The mailbox "${name}"`, "invalid_option");
  settings.name(name, "its name");
  const isCommand = "command" in Object(mailbox);
  if (isCommand === "workflow" in Object(mailbox))
    settings.refuse("it needs a command or a workflow, and not both.");
  settings.only(mailbox, [...COMMON, ...(isCommand ? COMMAND : ["workflow"])]);
  if ("command" in mailbox) checkCommand(mailbox, names, settings);
  else if (!isWorkflow(mailbox.workflow)) settings.refuse("its workflow must end with .done().");
  const { concurrency = 4, priority = 1, rateLimit, escalate, sources = [] } = mailbox;
  if (escalate !== undefined && escalate !== "person" && !isWorkflow(escalate))
    settings.refuse('escalate must be "person", or an agent or workflow.');
  if (
    !Array.isArray(sources) ||
    sources.some((source) => typeof source?.read !== "function" || typeof source.name !== "string")
  )
    settings.refuse("sources must be a list, each with a name and a read().");
  if (new Set(sources.map((source) => source.name)).size < sources.length)
    settings.refuse("two of its sources have one name.");
  if (rateLimit) settings.only(rateLimit, ["tasks", "per"], "the parts of a rate limit");
  const perMs = rateLimit && settings.duration(rateLimit.per ?? null, "rateLimit.per");
  return {
    name,
    served: catalog.add(taskWorkflow(name, mailbox, settings), "tasks"),
    concurrency: settings.count(concurrency, "concurrency"),
    weight: settings.count(priority, "priority"),
    gapMs: rateLimit ? (perMs ?? 0) / settings.count(rateLimit.tasks, "rateLimit.tasks") : 0,
  };
}

/** Checks the mailboxes, and makes each a workflow that the catalog serves. */
export function officeOf(mailboxes: Readonly<Record<string, Mailbox>>, catalog: Catalog): Office {
  if (Object(mailboxes) !== mailboxes || Array.isArray(mailboxes))
    throw new KeelsonError("invalid_option", "mailboxes must be an object, with a name for each.");
  const names = Object.keys(mailboxes);
  const queues = Object.entries(mailboxes).map(([name, mailbox]) => queueOf(name, mailbox, names, catalog));
  const open: Office["open"] = async (counter, served) => {
    const chosen = queues.filter(({ name }) => served.includes(name));
    const isBoxed = (mailbox?: Mailbox): boolean =>
      !!mailbox && "command" in mailbox && mailbox.sandbox !== false;
    if (served.some((name) => isBoxed(mailboxes[name]))) await assertSandboxWorks();
    const feeders: Feeder[] = [];
    for (const { name, served: program } of chosen) {
      const { sources = [] } = mailboxes[name] ?? {};
      const input = sources.length > 0 && program.code[0]?.[0]?.schema;
      const schema = input ? await jsonSchemaOf(input, "It").catch(() => undefined) : undefined;
      for (const source of sources) feeders.push(new Feeder(counter, name, source, schema));
    }
    return async () => void (await Promise.all(feeders.map((feeder) => feeder.stop())));
  };
  return { queues, open, receipts: receiptsOf };
}
