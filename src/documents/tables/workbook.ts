import { posix } from "node:path";
import { Parser } from "htmlparser2";
import type JSZip from "jszip";
import { Unreadable } from "../failure.ts";
import type { Limits } from "../limits.ts";
import type { Pace } from "../pace.ts";

export const DAMAGED_WORKBOOK = "it is a damaged or incomplete XLSX or ZIP file";
const SLICE_CHARACTERS = 256 * 1024;
const DAY_MS = 86_400_000;
/** The built-in number formats that show a date or a time. */
const DATE_FORMATS = /^(1[4-9]|2[0-27-9]|3[0-6]|4[57]|5[0-8])$/;

type Attributes = Record<string, string | undefined>;
type Visit = (name: string, attributes: Attributes, text: string, parent: string | undefined) => void;

/** A row that holds something. `cells` may have holes. */
export interface SheetRow {
  readonly number: number;
  readonly cells: readonly (string | undefined)[];
}

export interface Sheet {
  readonly name: string;
  readonly hidden: boolean;
  rows(): Promise<SheetRow[]>;
}

/** Visits each element of a part as it closes, by its name without a prefix. */
async function walk(zip: JSZip, path: string, pace: Pace, visit: Visit): Promise<void> {
  const xml = (await zip.file(path)?.async("string")) ?? "";
  const open: { name: string; attributes: Attributes; text: string }[] = [];
  const parser = new Parser(
    {
      onopentag: (name, attributes): void => {
        if (open.push({ name: name.slice(name.indexOf(":") + 1), attributes, text: "" }) > 100)
          throw new Unreadable(DAMAGED_WORKBOOK);
      },
      ontext: (text): void => {
        const element = open.at(-1);
        if (element) element.text += text;
      },
      onclosetag: (): void => {
        const element = open.pop();
        if (element) visit(element.name, element.attributes, element.text, open.at(-1)?.name);
      },
    },
    { xmlMode: true },
  );
  for (let start = 0; start < xml.length; start += SLICE_CHARACTERS) {
    parser.write(xml.slice(start, start + SLICE_CHARACTERS));
    await pace();
  }
  if (open.length > 0) throw new Unreadable(DAMAGED_WORKBOOK);
}

/** Excel writes a control character as `_x000D_`. */
function unescaped(text: string): string {
  return text.replace(/_x([0-9a-f]{4})_/gi, (_, code: string) =>
    String.fromCharCode(Number.parseInt(code, 16)),
  );
}

/** A number as text, to the 15 digits that a spreadsheet keeps. A date, or a code with leading zeros, stays one. */
function spelled(value: number, format: string, epochMs: number): string {
  if (/^00+$/.test(format) && Number.isInteger(value) && value >= 0)
    return String(value).padStart(format.length, "0");
  const date = new Date(epochMs + Math.round((value * DAY_MS) / 1000) * 1000);
  if (format !== "date" || value < 0 || Number.isNaN(date.getTime()))
    return String(Number(value.toPrecision(15)));
  const iso = date.toISOString();
  return value < 1 ? iso.slice(11, 19) : iso.slice(0, Number.isInteger(value) ? 10 : 19);
}

/** Each cell style's number format, with any that shows a date as `date`. */
async function formatsOf(zip: JSZip, pace: Pace): Promise<string[]> {
  const codes = new Map<string | undefined, string>();
  const formats: string[] = [];
  await walk(zip, "xl/styles.xml", pace, (name, { numFmtId = "0", formatCode = "" }, _, parent) => {
    if (name === "numFmt") codes.set(numFmtId, formatCode.slice(0, 255));
    if (name !== "xf" || parent !== "cellXfs") return;
    const code = codes.get(numFmtId);
    const isDate = code
      ? /[dmyhs]/i.test(code.replace(/"[^"]*"|\[[^\]]*\]|[\\_*]./g, ""))
      : DATE_FORMATS.test(numFmtId);
    formats.push(isDate ? "date" : (code ?? ""));
  });
  return formats;
}

function columnOf(reference: string | undefined): number | undefined {
  const [letters] = /^[A-Z]{1,3}/.exec(reference ?? "") ?? [];
  return letters
    ? [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1
    : undefined;
}

/** The sheets of a workbook, in order. Each is parsed when its rows are asked for. */
export async function sheetsOf(zip: JSZip, limits: Limits, pace: Pace): Promise<Sheet[]> {
  const paths = new Map<string | undefined, string>();
  await walk(zip, "xl/_rels/workbook.xml.rels", pace, (_, { Id, Target = "" }) => {
    paths.set(Id, posix.resolve("/xl", Target).slice(1));
  });
  const strings: string[] = [];
  let held = "";
  // An `rPh` is a guide to pronunciation, and no part of the text.
  await walk(zip, "xl/sharedStrings.xml", pace, (name, _, text, parent) => {
    if (name === "t" && parent !== "rPh") held += text;
    if (name !== "si") return;
    strings.push(unescaped(held));
    held = "";
  });
  const formats = await formatsOf(zip, pace);
  let epochMs = Date.UTC(1899, 11, 30);

  const textOf = (value: string, { t: type = "n", s: style = "0" }: Attributes): string => {
    if (value === "") return "";
    if (type === "s") return strings[Number(value)] ?? "";
    if (type === "b") return value === "1" ? "TRUE" : "FALSE";
    if (type !== "n" || !Number.isFinite(Number(value))) return unescaped(value);
    return spelled(Number(value), formats[Number(style)] ?? "", epochMs);
  };
  const rowsIn = async (path: string): Promise<SheetRow[]> => {
    if (!zip.file(path)) throw new Unreadable(DAMAGED_WORKBOOK);
    const rows: SheetRow[] = [];
    let [cells, column, number, value, isFormula] = [[] as string[], -1, 0, "", false];
    await walk(zip, path, pace, (name, attributes, text, parent) => {
      if (name === "v" || (name === "t" && parent !== "rPh")) value += text;
      else if (name === "f" && parent === "c") isFormula = true;
      else if (name === "c") {
        column = columnOf(attributes.r) ?? column + 1;
        // A program may save a formula that nothing has worked out, which must not pass for an empty cell.
        const cell =
          isFormula && value === "" && attributes.t !== "str" ? "#UNCALCULATED!" : textOf(value, attributes);
        if (cell !== "" && column >= limits.columns)
          throw new Unreadable(`it has more than ${limits.columns.toLocaleString("en-US")} columns`);
        if (cell !== "") cells[column] = cell;
        [value, isFormula] = ["", false];
      } else if (name === "row") {
        number = Number(attributes.r) || number + 1;
        if (cells.length > 0 && rows.push({ number, cells }) > limits.rows + 1)
          throw new Unreadable(`it has more than ${limits.rows.toLocaleString("en-US")} rows`);
        [cells, column] = [[], -1];
      }
    });
    return rows;
  };

  const sheets: Sheet[] = [];
  await walk(zip, "xl/workbook.xml", pace, (name, attributes) => {
    if (name === "workbookPr" && /^(1|true)$/.test(attributes.date1904 ?? "")) epochMs = Date.UTC(1904, 0, 1);
    if (name !== "sheet") return;
    const id = Object.entries(attributes).find(([key]) => key.endsWith(":id"))?.[1];
    const { name: title = "", state = "visible" } = attributes;
    sheets.push({ name: title, hidden: state !== "visible", rows: () => rowsIn(paths.get(id) ?? "") });
  });
  return sheets;
}
