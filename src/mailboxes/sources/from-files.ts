import { extname, normalize, resolve } from "node:path";
import { KeelsonError } from "../../core/error.ts";
import { MIB } from "../../documents/limits.ts";
import type { DecimalMark } from "../../documents/tables/numbers.ts";
import { Settings } from "../../graph/settings.ts";
import type { TaskSource } from "../source.ts";
import type { CsvReader } from "./csv-reader.ts";
import type { FolderReader } from "./folder-reader.ts";
import type { ResultsFile } from "./results.ts";

interface FileSourceOptions {
  /** Names its cursor and its tasks' keys. It is made from the path unless set, so set it to move the source. */
  name?: string;
  /** The CSV file that results are added to, or `false` for none. It is beside the source unless set. */
  results?: string | false;
  /** How long a file must stay unchanged to count as completely written. 2,000 unless set. */
  stillMs?: number;
}

export interface CsvSourceOptions extends FileSourceOptions {
  /** The column that names each row. Unless set, one called `id`, or failing that the row's content. */
  id?: string;
  /** Unless set, the first rows of each column must show it. */
  decimal?: DecimalMark;
}

export interface FolderSourceOptions extends FileSourceOptions {
  /** A larger file is set aside. 16 MiB unless set. */
  maxBytes?: number;
}

function check(holds: boolean, message: string): void {
  if (!holds) throw new KeelsonError("invalid_option", message);
}

/** What both sources make of their options. `stem` gives the results' default path, less its ending. */
function settle(kind: string, path: string, options: FileSourceOptions, stem: (absolute: string) => string) {
  check(typeof path === "string" && path !== "", `A ${kind} source needs a path.`);
  const own = kind === "csv" ? ["id", "decimal"] : ["maxBytes"];
  new Settings(`The source ${path}`, "invalid_option").only(options, ["name", "results", "stillMs", ...own]);
  const { results, stillMs = 2000 } = options;
  check(Number.isFinite(stillMs) && stillMs >= 0, `stillMs of ${path} must be a number, 0 or more.`);
  check(
    results === undefined ||
      results === false ||
      (typeof results === "string" && results !== "" && resolve(results) !== resolve(path)),
    `results of ${path} must be the path of another file, or false.`,
  );
  const resultsPath = (): string => resolve(results || `${stem(resolve(path))}.results.csv`);
  let file: ResultsFile | undefined;
  const report: TaskSource["report"] = async (ended) => {
    file ??= new (await import("./results.ts")).ResultsFile();
    await file.append(resultsPath(), ended);
  };
  const spelled = normalize(path)
    .replaceAll("\\", "/")
    .replace(/(?<=.)\/$/, "");
  const source = { name: options.name ?? `${kind}:${spelled}`, ...(results === false ? {} : { report }) };
  return { source, stillMs, resultsPath };
}

/** Each row of a CSV file is a task, including rows that are added later. Its input is an object by header. */
export function fromCsv(path: string, options: CsvSourceOptions = {}): TaskSource {
  const { id, decimal } = options;
  const { source, stillMs } = settle("csv", path, options, (file) =>
    extname(file).toLowerCase() === ".csv" ? file.slice(0, -4) : file,
  );
  check([undefined, ".", ","].includes(decimal), `decimal of ${path} must be "." or ",".`);
  let reader: CsvReader | undefined;
  return {
    ...source,
    async read(request) {
      reader ??= new (await import("./csv-reader.ts")).CsvReader({ id, decimal, stillMs });
      return reader.read(resolve(path), request);
    },
  };
}

/** Each file in a folder is a task, and a new one whenever its content changes. Its input is a `FileInput`. */
export function fromFolder(path: string, options: FolderSourceOptions = {}): TaskSource {
  const { maxBytes = 16 * MIB } = options;
  const { source, stillMs, resultsPath } = settle("folder", path, options, (folder) => folder);
  check(maxBytes > 0, `maxBytes of ${path} must be more than 0.`);
  let reader: FolderReader | undefined;
  return {
    ...source,
    async read(request) {
      reader ??= new (await import("./folder-reader.ts")).FolderReader({ stillMs, maxBytes });
      return reader.read(resolve(path), resultsPath(), request);
    },
  };
}
