import { mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { type Document, readDocument, readTable } from "../../documents/index.ts";
import { type Artifact, type Context, KeelsonError } from "../../index.ts";
import { asText } from "../delimited.ts";
import { headOf } from "./file-head.ts";

export const MODALITIES = ["text", "table", "pdf", "log", "image", "data"] as const;

export type Modality = (typeof MODALITIES)[number];

/** One thing to fuse. It has exactly one of `file`, `text`, `bytes` and `data`. */
export interface FusionInput {
  /** Its file unless set. An extension in it tells its kind. */
  name?: string;
  file?: string;
  text?: string;
  bytes?: Uint8Array | Artifact;
  /** Any value. A list of objects is a table. */
  data?: unknown;
  /** Taken from its content and extension unless set. */
  kind?: Modality;
  /** The fusion fails without it. */
  required?: boolean;
}

/** An input in its best form: text, or else a file for a model to look at. */
export interface ModalForm {
  kind: Modality;
  whole: Artifact;
  isFile: boolean;
  /** What a reader should know beside the content, such as rows that could not be read. */
  remark?: string;
}

/** What providers take of one file. */
const MAX_FILE_BYTES = 5 * 2 ** 20;
const BAD_ROWS_SPELLED = 5;
const PICTURES: [RegExp, string][] = [
  [/^\x89PNG/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
];
const BY_EXTENSION: [RegExp, Modality][] = [
  [/\.(csv|tsv|jsonl|ndjson|xlsx)$/i, "table"],
  [/\.log(\.\d+)?$/i, "log"],
  [/\.json$/i, "data"],
];

function refuse(reason: string): never {
  throw new KeelsonError("invalid_input", reason);
}

function cellOf(value: unknown): string {
  const text =
    value === undefined || value === null ? "" : value instanceof Date ? value.toJSON() : asText(value);
  return /[",\r\n]/.test(text) ? `"${text.replace(/\r\n?/g, "\n").replaceAll('"', '""')}"` : text;
}

/** CSV names each column once, which makes it the cheapest form of a table. */
function csvOf(columns: readonly string[], rows: readonly Readonly<Record<string, unknown>>[]): string {
  const cells = rows.map((row) => columns.map((column) => (Object.hasOwn(row, column) ? row[column] : "")));
  return [columns, ...cells].map((line) => line.map(cellOf).join(",")).join("\n");
}

function withPages({ text, anchors }: Document): string {
  return anchors
    .map(
      ({ offset, page }, place) => `[Page ${page}]\n${text.slice(offset, anchors[place + 1]?.offset).trim()}`,
    )
    .join("\n");
}

async function fromFile(
  path: string,
  wanted: Modality | undefined,
  { signal, store }: Context,
): Promise<ModalForm> {
  const attached = async (kind: Modality, mediaType: string, remark?: string): Promise<ModalForm> => {
    if ((await stat(path)).size > MAX_FILE_BYTES)
      refuse("it has no text, and is larger than the 5 MiB that a model takes");
    return { kind, whole: await store(await readFile(path, { signal }), mediaType), isFile: true, remark };
  };
  const head = (await headOf(path, 12)).toString("latin1");
  const picture = PICTURES.find(([signature]) => signature.test(head))?.[1];
  if (picture) return attached("image", picture);
  if (wanted === "image") refuse("it is not a PNG, JPEG, GIF or WebP image");

  const isPdf = head.startsWith("%PDF-");
  const tabular =
    !isPdf && (wanted === "table" || wanted === "data") ? await readTable(path, { signal }) : undefined;
  // JSON that is not a clean list of records loses nothing by staying as it is.
  if (
    tabular?.status === "read" &&
    (wanted === "table" || (tabular.table.format === "json" && tabular.table.badRows.length === 0))
  ) {
    const { columns, rows, badRows } = tabular.table;
    const bad = badRows.slice(0, BAD_ROWS_SPELLED).map(({ line, reason }) => `line ${line}: ${reason}`);
    const remark = `${rows.length} rows${bad.length > 0 ? `; ${badRows.length} more could not be read (${bad.join("; ")})` : ""}`;
    const text = csvOf(
      columns,
      rows.map(({ fields }) => fields),
    );
    return { kind: "table", whole: await store(text), isFile: false, remark };
  }
  if (tabular?.status === "unread" && wanted === "table") refuse(tabular.reason);

  const reading = await readDocument(path, { signal });
  if (reading.status === "unread")
    return isPdf && /no text/.test(reading.reason)
      ? attached("pdf", "application/pdf", "a scan")
      : refuse(reading.reason);
  const { document } = reading;
  if (document.format !== "pdf")
    return { kind: wanted ?? "text", whole: await store(document.text), isFile: false };
  const blank = document.pagesWithoutText ?? [];
  const remark =
    blank.length > 0
      ? `pages with no text, which are not shown: ${blank.slice(0, 50).join(", ")}`
      : undefined;
  return { kind: "pdf", whole: await store(withPages(document)), isFile: false, remark };
}

/** Converts one input, or throws the reason in plain words. */
export async function formOf(input: FusionInput, context: Context): Promise<ModalForm> {
  const { file, text, bytes, data, name = "" } = input;
  const label = file ?? name;
  const kind = input.kind ?? BY_EXTENSION.find(([extension]) => extension.test(label))?.[1];
  if (file !== undefined) return fromFile(file, kind, context);
  if (data !== undefined) {
    const isRecord = (row: unknown): boolean =>
      typeof row === "object" && row !== null && Object.getPrototypeOf(row) === Object.prototype;
    if (!Array.isArray(data) || data.length === 0 || !data.every(isRecord))
      return { kind: "data", whole: await context.store(asText(data)), isFile: false };
    const whole = await context.store(csvOf([...new Set(data.flatMap(Object.keys))], data));
    return { kind: "table", whole, isFile: false, remark: `${data.length} rows` };
  }
  if (text?.trim() === "") refuse("it is empty");
  if (text !== undefined && kind !== "table")
    return { kind: kind ?? "text", whole: await context.store(text), isFile: false };
  // The readers take only paths.
  const folder = await mkdtemp(join(tmpdir(), "keelson-fusion-"));
  try {
    const path = join(folder, `input${/^\.\w{1,10}$/.test(extname(name)) ? extname(name) : ""}`);
    await writeFile(
      path,
      text ?? (bytes instanceof Uint8Array ? bytes : await context.read(bytes as Artifact)),
    );
    return await fromFile(path, kind, context);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
