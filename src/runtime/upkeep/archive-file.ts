import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { link, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { PassThrough, pipeline as pipe, type Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { KeelsonError, messageOf } from "../../core/error.ts";

/** An export is JSON Lines: a header, records, and a last line with the SHA-256 of all those before it. */
export const EXPORT_FORMAT = 1;
const HEADER = /^\{"keelson":"export","format":(\d+)\}$/;

/** Makes a file under another name, syncs it, and only then gives it its own. It never replaces a file. */
export async function createWhole(path: string, write: (temporary: string) => Promise<void>): Promise<void> {
  const taken = new KeelsonError(
    "invalid_option",
    `${path} is there already. Remove it, or choose another name.`,
  );
  if (existsSync(path)) throw taken;
  const temporary = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await write(temporary);
    const handle = await open(temporary, "r+");
    await handle.sync().finally(() => handle.close());
    await link(temporary, path).catch((error) =>
      error.code === "EEXIST" ? Promise.reject(taken) : rename(temporary, path),
    );
  } catch (error) {
    if (error instanceof KeelsonError || !Object(error).syscall) throw error;
    const code = Object(error).code === "ENOSPC" ? "disk_full" : "invalid_option";
    throw new KeelsonError(code, `Cannot write ${path}: ${messageOf(error)}.`, { cause: error });
  } finally {
    await Promise.allSettled(
      ["", "-wal", "-shm", "-wake"].map((ending) => rm(temporary + ending, { force: true })),
    );
  }
}

/** A name that ends in .gz is compressed. */
export function writeArchive(
  path: string,
  fill: (add: (record: object) => Promise<void>) => Promise<void>,
): Promise<void> {
  return createWhole(path, async (temporary) => {
    const lines = path.endsWith(".gz") ? createGzip({ level: 3 }) : new PassThrough();
    const written = pipeline(lines, createWriteStream(temporary, { mode: 0o600 }));
    const hash = createHash("sha256");
    const add = (record: object): Promise<void> => {
      const line = `${JSON.stringify(record)}\n`;
      hash.update(line);
      return new Promise((done, failed) => lines.write(line, (error) => (error ? failed(error) : done())));
    };
    const filled = (async (): Promise<void> => {
      await add({ keelson: "export", format: EXPORT_FORMAT });
      await fill(add);
      await add({ sha256: hash.copy().digest("hex") });
      lines.end();
    })().catch((error) => void lines.destroy(error));
    await Promise.all([written, filled]);
  });
}

async function textOf(path: string): Promise<Readable> {
  const handle = await open(path);
  const { buffer } = await handle.read(Buffer.alloc(15), 0, 15, 0).finally(() => handle.close());
  if (buffer.toString("latin1") === "SQLite format 3")
    throw new Error("it is a database, not an export. Make one of it with keelson export");
  const bytes = createReadStream(path);
  return buffer[0] === 0x1f && buffer[1] === 0x8b ? pipe(bytes, createGunzip(), () => {}) : bytes;
}

/** Node's readline also ends a line at U+2028, which JSON leaves as it is. */
async function* linesOf(input: Readable): AsyncGenerator<string> {
  let begun = "";
  for await (const text of input.setEncoding("utf8") as AsyncIterable<string>) {
    const [first, ...rest] = text.split("\n");
    begun += first;
    for (const next of rest) {
      yield begun;
      begun = next;
    }
  }
  yield begun;
}

/** The lines of an export's records. It throws at the end if they are not all there, as they were written. */
export async function* readArchive(path: string): AsyncGenerator<string> {
  const hash = createHash("sha256");
  let [begun, whole] = [false, false];
  let input: Readable | undefined;
  try {
    input = await textOf(path);
    for await (const given of linesOf(input)) {
      // An editor or a transfer may have added a byte-order mark, blank lines or carriage returns.
      const line = given.trim();
      if (line === "") continue;
      const format = begun ? EXPORT_FORMAT : Number(HEADER.exec(line)?.[1]);
      if (Number.isNaN(format)) break;
      if (format > EXPORT_FORMAT)
        throw new KeelsonError(
          "database_newer",
          `${path} was written by a newer Keelson (format ${format}). Upgrade keelson.`,
        );
      const last = line.startsWith('{"sha256":');
      whole = last && line === JSON.stringify({ sha256: hash.copy().digest("hex") });
      hash.update(`${line}\n`);
      if (begun && !last) yield line;
      begun = true;
    }
    if (!begun) throw new Error("it is not a file that keelson export wrote");
    if (!whole) throw new Error("it was cut short or changed after it was written. Export it again");
  } catch (error) {
    if (error instanceof KeelsonError) throw error;
    const { code } = Object(error);
    const problem =
      code === "ENOENT"
        ? "there is no such file"
        : code?.startsWith("Z_")
          ? "it was cut short or damaged. Export it again"
          : messageOf(error);
    throw new KeelsonError("invalid_input", `Cannot import ${path}: ${problem}. Nothing was imported.`, {
      cause: error,
    });
  } finally {
    input?.destroy();
  }
}
