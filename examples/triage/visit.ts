import { convertCells, readTable } from "keelson/documents";
import { z } from "zod";

/** On a five-level scale such as KTAS or CTAS: 1 is the most urgent. */
export const Level = z.int().min(1).max(5);

/** What a reading can be in a living adult. Anything else is a slip, or in other units, and counts as missing. */
const PLAUSIBLE = {
  age: [0, 120],
  /** 1 alert, 2 responds to voice, 3 responds to pain, 4 unresponsive. */
  alertness: [1, 4],
  pain: [0, 10],
  systolic: [0, 320],
  pulse: [0, 320],
  breaths: [0, 90],
  celsius: [20, 45],
  /** A spreadsheet holds 98% as 0.98. */
  saturation: [2, 100],
} as const;
export type Reading = keyof typeof PLAUSIBLE;
export const READINGS = Object.keys(PLAUSIBLE) as Reading[];

const reading = z.number().optional();
export const Visit = z.strictObject({
  id: z.string().max(200).optional(),
  nurseLevel: Level,
  complaint: z.string().max(10_000).default(""),
  age: reading,
  alertness: reading,
  pain: reading,
  systolic: reading,
  pulse: reading,
  breaths: reading,
  celsius: reading,
  saturation: reading,
  /** Paths of letters, tables or pictures that came with the patient. */
  attachments: z.array(z.string()).max(20).optional(),
});
export type Visit = z.output<typeof Visit>;

/** The visit, less the readings that cannot be true. */
export function plausible(visit: Visit): Visit {
  const doubted = READINGS.filter((name) => {
    const [least, most] = PLAUSIBLE[name];
    return !((visit[name] ?? least) >= least && (visit[name] ?? most) <= most);
  });
  return { ...visit, ...Object.fromEntries(doubted.map((name) => [name, undefined])) };
}

export function missingFrom(visit: Visit): Reading[] {
  return READINGS.filter((name) => visit[name] === undefined);
}

/** The only columns that are read, each with its other heading. Whatever was learned after triage stays in the file. */
const HEADINGS = {
  id: "Visit",
  nurseLevel: "KTAS_RN",
  complaint: "Chief_complain",
  age: "Age",
  alertness: "Mental",
  pain: "NRS_pain",
  systolic: "SBP",
  pulse: "HR",
  breaths: "RR",
  celsius: "BT",
  saturation: "Saturation",
};
/** What charts commonly call a column. These are read where it has neither of its own headings. */
const CHART_HEADINGS: Record<string, string[]> = {
  complaint: ["Chief complaint"],
  pain: ["Pain score"],
  pulse: ["Heart rate"],
  breaths: ["Respiratory rate"],
  celsius: ["Temperature", "Temp"],
  saturation: ["SpO2"],
};
const NO_VALUE = /^(\?+|#.*|n\/?a|nan|null|none|unknown|[-–.]+)$/i;

export interface Unassessed {
  id: string;
  reason: string;
}

/** The visits in a table. A row that cannot be used is reported, and blocks no other. */
export async function readVisits(file: string): Promise<{ visits: Visit[]; unassessed: Unassessed[] }> {
  const wanted = Object.entries(HEADINGS);
  const found = await readTable(file, {
    columns: [
      ...wanted.flatMap(([name, other]) => (name === other.toLowerCase() ? name : [name, other])),
      ...Object.values(CHART_HEADINGS).flat(),
    ],
  });
  if (found.status === "unread") throw new Error(`Cannot read ${file}: ${found.reason}.`);
  const { columns } = found.table;
  const columnOf = new Map(
    wanted.map(([name, other]) => [
      name,
      [other, ...(name === "pain" ? [] : [name]), ...(CHART_HEADINGS[name] ?? [])].find((each) =>
        columns.includes(each),
      ) ?? name,
    ]),
  );
  for (const name of ["nurseLevel", "complaint"] as const)
    if (!columns.includes(columnOf.get(name) ?? name))
      throw new Error(
        `${file} has no column named ${name} or ${HEADINGS[name]}. It has: ${columns.join(", ")}.`,
      );
  // Beside a column of scores, one named "Pain" says only whether there is any.
  const anyPain = columnOf.get("pain") === "pain" ? [] : ["pain"];
  const numbers = [...["nurseLevel", ...READINGS].map((name) => columnOf.get(name) ?? name), ...anyPain];
  const schema = z.object(Object.fromEntries(numbers.map((column) => [column, reading])));
  const { rows, badRows } = convertCells(found.table, z.toJSONSchema(schema), { missing: NO_VALUE });

  if (rows.length + badRows.length === 0) throw new Error(`${file} has a header and no visits.`);
  const visits: Visit[] = [];
  const unassessed = badRows.map(({ line, reason }) => ({ id: `line ${line}`, reason }));
  for (const { line, fields } of rows) {
    const cells = Object.fromEntries(
      [...columnOf].map(([name, column]) => [name, fields[column] ?? undefined]),
    );
    const id = String(cells.id ?? "").trim() || `line ${line}`;
    const parsed = Visit.safeParse({ ...cells, id, pain: cells.pain ?? (fields.pain === 0 ? 0 : undefined) });
    if (parsed.success) visits.push(parsed.data);
    else
      unassessed.push({
        id,
        reason: parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "),
      });
  }
  return { visits, unassessed };
}
