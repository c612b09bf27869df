// The only code that sees the applicants' files. It gives `Facts`, and nothing else of them is stored.
import { basename, join, parse } from "node:path";
import { convertCells, type DecimalMark, listFolder, readTable, type TableOptions } from "keelson/documents";
import { z } from "zod";
import { Accounts, Application, Dossier, type Facts, Scored } from "./facts.ts";

export interface Intake {
  cases: { reference: string; facts: Facts }[];
  unread: { reference: string; reason: string }[];
}

/** The rows that fit a schema, and why each other does not. A reason never repeats a cell, which could be anything. */
async function rowsOf<Shape extends z.ZodObject>(
  file: string,
  schema: Shape,
  decimal: DecimalMark | undefined,
  options: TableOptions = { columns: Object.keys(schema.shape) },
): Promise<{ good: { line: number; row: z.output<Shape> }[]; bad: Intake["unread"] }> {
  const reading = await readTable(file, options);
  if (reading.status === "unread") throw new Error(`Cannot read ${basename(file)}: ${reading.reason}.`);
  const wanted = z.toJSONSchema(schema, { io: "input" });
  const lacking = (wanted.required ?? []).filter((name) => !reading.table.columns.includes(name));
  if (lacking.length > 0) throw new Error(`${basename(file)} has no column named ${lacking.join(", ")}.`);
  const { rows, badRows } = convertCells(reading.table, wanted, { decimal });
  const good: { line: number; row: z.output<Shape> }[] = [];
  const bad = badRows.map(({ line, reason }) => ({
    reference: `line ${line}`,
    reason: reason.replace(/: "(?:[^"\\]|\\.)*"/g, ""),
  }));
  for (const { line, fields } of rows) {
    const { data, error } = schema.safeParse(fields);
    if (!error) good.push({ line, row: data });
    else
      bad.push({
        reference: `line ${line}`,
        reason: error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "),
      });
  }
  return { good, bad };
}

const Description = z
  .string()
  .refine(
    (text) => !/^[^\p{L}\d]*((sub|grand )?totals?|sum)?[^\p{L}\d]*$/iu.test(text),
    "it is empty or a total; a statement must hold its entries alone",
  );
/** Such a line states the balance and moves no money, even where it repeats the balance as its amount. */
const BALANCE_LINE =
  /^\W*((opening|closing|starting|ending|previous) balance|(balance )?(brought|carried) forward|balance [bc]\/f)\b/i;
const Entry = z
  .object({ description: Description, amount: z.number().nullable(), balance: z.number() })
  .refine(({ description, amount }) => amount !== null || BALANCE_LINE.test(description), {
    path: ["amount"],
    error: "it is empty",
  });
const FINANCING = /\b(loans?|leas(es?|ing)|mortgages?|financ(e|ing)|credit line|advance)\b/i;
const NOT_TRADE = /\b(own account|from savings|internal transfer|owner|director|capital|grant|tax refund)\b/i;

function bankOf(lines: z.infer<typeof Entry>[]): Dossier["bank"] {
  const entries = lines.map(({ description, amount, balance }) => ({
    description: description.replace(/[\s_]+/g, " "),
    amount: BALANCE_LINE.test(description) ? 0 : (amount ?? 0),
    balance,
  }));
  const sum = (amounts: number[]): number =>
    Math.round(amounts.reduce((total, each) => total + each, 0) * 100) / 100;
  const jumpsIn = (rows: typeof entries): number =>
    sum(
      rows
        .slice(1)
        .map(({ amount, balance }, index) => Math.abs(balance - amount - (rows[index]?.balance ?? 0))),
    );
  // Some banks list the newest line first.
  const rows = jumpsIn(entries.toReversed()) < jumpsIn(entries) ? entries.toReversed() : entries;
  const total = (isWanted: (entry: (typeof entries)[number]) => boolean): number =>
    sum(rows.filter(isWanted).map(({ amount }) => Math.abs(amount)));
  return {
    receipts: total(
      ({ amount, description }) => amount > 0 && !FINANCING.test(description) && !NOT_TRADE.test(description),
    ),
    debtPayments: total(({ amount, description }) => amount < 0 && FINANCING.test(description)),
    closing: rows.at(-1)?.balance ?? 0,
    unexplained: jumpsIn(rows),
  };
}

const TABLES = ["application", "accounts", "tax", "bank"] as const;

/** The files that could be one table. The rarer kinds are tried, so that one that cannot be read is not taken as absent. */
function filesOf(table: string, files: readonly string[]): string[] {
  const ending = (kinds: RegExp): string[] =>
    files.filter((file) => parse(file).name.toLowerCase() === table && kinds.test(file));
  const usual = ending(/\.(csv|tsv|xlsx|jsonl?)$/i);
  return usual.length > 0 ? usual : ending(/\.(txt|xls[bm]?|ods|numbers)$/i);
}

function repeatsYear(rows: readonly { year: number }[]): boolean {
  return new Set(rows.map(({ year }) => year)).size < rows.length;
}

/** A statement with a row left out would not add up, so one bad row refuses the dossier. */
async function readDossier(
  folder: string,
  files: readonly string[],
  decimal?: DecimalMark,
): Promise<Dossier> {
  const table = async <Shape extends z.ZodObject>(
    name: (typeof TABLES)[number],
    schema: Shape,
  ): Promise<z.output<Shape>[]> => {
    const [file, other] = filesOf(name, files);
    if (other) throw new Error(`It has both ${file} and ${other}.`);
    if (!file) return [];
    const { good, bad } = await rowsOf(join(folder, file), schema, decimal);
    if (bad[0]) throw new Error(`${file}, ${bad[0].reference}: ${bad[0].reason}.`);
    return good.map(({ row }) => row);
  };
  const [application, second] = await table("application", Application);
  if (!application || second) throw new Error("It needs a table named application, with one row.");
  const accounts = await table("accounts", Accounts);
  const [latest, before] = accounts.toSorted((a, b) => b.year - a.year);
  if (!latest || repeatsYear(accounts))
    throw new Error("It needs a table named accounts, with one row for each year.");
  const tax = await table("tax", Accounts.pick({ year: true, revenue: true }));
  if (repeatsYear(tax)) throw new Error("Its table named tax has two rows for one year.");
  const entries = await table("bank", Entry);
  return Dossier.parse({
    kind: "dossier",
    application,
    latest,
    before: before?.year === latest.year - 1 ? before : undefined,
    taxRevenue: tax.find(({ year }) => year === latest.year)?.revenue,
    bank: entries.length > 0 ? bankOf(entries) : undefined,
  });
}

/** A dossier's folder, or a folder of them. */
export async function readDossiers(folder: string, decimal?: DecimalMark): Promise<Intake> {
  const { files, skipped } = await listFolder(folder);
  const byFolder = new Map<string, string[]>();
  for (const { file } of files)
    byFolder.set(parse(file).dir, [...(byFolder.get(parse(file).dir) ?? []), parse(file).base]);
  if (byFolder.size === 0) throw new Error(`${folder} holds no files.`);
  const intake: Intake = {
    cases: [],
    unread: skipped
      .filter(({ file }) => !/^(\.|~\$|__MACOSX$)/.test(basename(file)))
      .map(({ file, reason }) => ({ reference: file, reason })),
  };
  const holdsTables = (inner: string): boolean =>
    TABLES.some((table) => filesOf(table, byFolder.get(inner) ?? []).length > 0);
  const isInDossier = (inner: string): boolean =>
    inner !== "" && (holdsTables(parse(inner).dir) || isInDossier(parse(inner).dir));
  for (const [inner, names] of byFolder) {
    // A dossier's folder of scans or letters is no second case.
    if (!holdsTables(inner) && isInDossier(inner)) continue;
    const reference = inner || basename(folder);
    await readDossier(join(folder, inner), names, decimal).then(
      (facts) => intake.cases.push({ reference, facts }),
      ({ message }: Error) => intake.unread.push({ reference, reason: message }),
    );
  }
  return intake;
}

/** The columns of the Statlog German Credit data, which has no header. */
const COLUMNS =
  "account months history purpose amount savings employed burden status guarantor resident property age otherPlans housing credits job dependants telephone foreign outcome".split(
    " ",
  );

function coded<const Value>(meanings: Record<string, Value>): z.ZodType<Value, string> {
  const codes = z.enum(Object.keys(meanings));
  return z
    .string()
    .trim()
    .toUpperCase()
    .pipe(codes)
    .transform((code) => meanings[code] as Value);
}

// Sex, marital status, age and nationality are left out. So are job, years employed, years resident, dependants and
// housing, which stand in for them.
const Coded = z.object({
  ...Scored.pick({ amount: true, months: true, burden: true }).shape,
  account: coded({ A11: "overdrawn", A12: "low", A13: "healthy", A14: "none" }),
  history: coded({ A30: "clear", A31: "clear", A32: "paying", A33: "late", A34: "critical" }),
  savings: coded({ A61: "little", A62: "some", A63: "ample", A64: "ample", A65: "unknown" }),
  guarantor: coded({ A101: false, A102: false, A103: true }),
  property: coded({ A121: true, A122: true, A123: false, A124: false }),
  otherPlans: coded({ A141: true, A142: true, A143: false }),
});

export async function readApplications(file: string, decimal?: DecimalMark): Promise<Intake> {
  // New applications have no outcome yet, and so one column fewer.
  const [known, fresh] = await Promise.all([
    rowsOf(file, Coded, decimal, { header: COLUMNS }),
    rowsOf(file, Coded, decimal, { header: COLUMNS.slice(0, -1) }),
  ]);
  const { good, bad } = known.good.length >= fresh.good.length ? known : fresh;
  if (good.length === 0)
    throw new Error(
      `${basename(file)} has no application that can be read. ${bad[0] ? `At ${bad[0].reference}, ${bad[0].reason}.` : ""}`,
    );
  return {
    cases: good.map(({ line, row }) => ({
      reference: `line ${line}`,
      facts: Scored.parse({ kind: "application", ...row }),
    })),
    unread: bad,
  };
}
