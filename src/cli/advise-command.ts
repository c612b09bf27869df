import { advise } from "../advisor/advise.ts";
import { CATALOGUE, FUNCTIONS, TOPOLOGIES } from "../advisor/catalogue.ts";
import { bound, JOB_FIELDS, type Job, NEEDS } from "../advisor/job.ts";
import { scaffoldOf } from "../advisor/scaffold.ts";
import { KeelsonError, messageOf } from "../core/error.ts";
import { describeAdvice, describeMatrix } from "./advice-report.ts";
import { Asker } from "./ask.ts";
import type { CommonFlags, Invocation } from "./invocation.ts";
import { jsonArgument, textOfFile } from "./json-argument.ts";
import { nextSteps, SCRIPTS, shipped, writeProject } from "./new-project.ts";
import { indent, type Terminal, table } from "./terminal.ts";

export interface AdviseFlags extends CommonFlags, Partial<Record<keyof Job, unknown>> {
  scaffold?: string;
  ask?: boolean;
}

type Fields = Record<string, unknown>;

const COUNTS = ["volume", "itemTokens", "concurrency"];

const QUESTIONS: [keyof Job, string][] = [
  ["time", "How long may the job take, or each item of a stream? (60s, 5m, 4h, 3d)"],
  ["volume", "How many items, or stream? [1]"],
  ["authority", "What may it do: advisory, low-risk, irreversible or mixed? [advisory]"],
  ["missCost", "What does it cost to let a problem through, in any unit? [1]"],
  ["falseAlarmCost", "What does a false alarm cost, in the same unit? [1]"],
  [
    "needs",
    `It may have to:\n${indent(table(Object.entries(NEEDS).map(([name, [what]]) => [name, what])))}\nWhich of these, with commas between? [none]`,
  ],
];

/** A comma is taken to group thousands only where it cannot be a decimal mark: in a count, or after a dollar sign. */
function numberIn(key: string, text: string): number | string {
  const isGrouped =
    /^\$?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(text) && (COUNTS.includes(key) || text[0] === "$");
  const digits = (isGrouped ? text.replaceAll(",", "") : text).replace(/^\$/, "");
  return /^(\d+|\d*\.\d+)$/.test(digits) ? Number(digits) : text;
}

/** Flags and answers give numbers as text. A time is always text, so that `time: 60` is asked for its unit. */
function typed(fields: Fields): Fields {
  const read = (key: string, value: unknown): unknown => {
    if (key === "time") return typeof value === "number" ? String(value) : value;
    return typeof value === "string" ? numberIn(key, value.trim()) : value;
  };
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, read(key, value)]));
}

async function fieldsIn(file: string): Promise<Fields> {
  let value: unknown;
  if (/\.ya?ml$/i.test(file)) {
    const text = textOfFile("the job", file);
    try {
      value = (await import("yaml")).parse(text);
    } catch (error) {
      throw new KeelsonError("invalid_input", `${file} is not valid YAML: ${messageOf(error)}`);
    }
  } else value = jsonArgument("the job", `@${file}`);
  if (typeof value !== "object" || value === null || Array.isArray(value))
    throw new KeelsonError("invalid_input", `${file} must hold the job's fields, as in { "time": "5m" }.`);
  // A field may be spelled as its flag is, and one that is left blank is not given.
  const plain = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, "");
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [
      JOB_FIELDS.find((field) => plain(field) === plain(key)) ?? key,
      each ?? undefined,
    ]),
  );
}

/** Asks for whatever is not given yet, and again after an answer that cannot be used. */
async function asked(terminal: Terminal, given: Fields): Promise<Fields> {
  const asker = new Asker();
  const fields = { ...given };
  try {
    for (const [name, question] of QUESTIONS) {
      while (fields[name] === undefined) {
        const answer = (await asker.line(`${question} `))?.trim();
        if (answer === undefined) return fields;
        if (answer === "" && name !== "time") break;
        try {
          bound(typed({ time: "1s", [name]: answer }) as unknown as Job);
          fields[name] = answer;
        } catch (error) {
          if (!process.stdin.isTTY) throw error;
          terminal.note(messageOf(error));
        }
      }
    }
    return fields;
  } finally {
    asker.close();
    terminal.note("");
  }
}

export async function adviseOn({ terminal }: Invocation, file: string, flags: AdviseFlags): Promise<number> {
  let fields: Fields = file === "" ? {} : await fieldsIn(file);
  for (const name of JOB_FIELDS) if (flags[name] !== undefined) fields[name] = flags[name];
  if (flags.ask || (fields.time === undefined && process.stdin.isTTY)) fields = await asked(terminal, fields);
  const advice = advise(typed(fields) as unknown as Job);
  const folder = flags.scaffold;
  if (folder === undefined) {
    terminal.result(advice, () => describeAdvice(advice));
    return 0;
  }
  const { copied, written, scripts } = scaffoldOf(advice);
  const files = writeProject(folder, {
    files: { ...shipped("templates/advised", copied), ...written },
    scripts: { ...SCRIPTS, ...scripts },
  });
  terminal.result({ ...advice, files }, () => `${describeAdvice(advice)}\n\n${nextSteps(folder, files)}`);
  return 0;
}

export function patterns({ terminal }: Invocation): number {
  terminal.result({ functions: FUNCTIONS, topologies: TOPOLOGIES, patterns: CATALOGUE }, () =>
    describeMatrix(process.stdout.columns ?? Infinity),
  );
  return 0;
}
