import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KeelsonError } from "../core/error.ts";
import { quoted } from "./hints.ts";
import { toJson } from "./terminal.ts";

/** Writes a value to a file for a person to edit. The file stays, so a refused edit is not lost. */
export function fileToEdit(value: unknown): string {
  const path = join(mkdtempSync(join(tmpdir(), "keelson-")), "payload.json");
  writeFileSync(path, `${toJson(value)}\n`);
  return path;
}

/** Opens the user's editor on a file and waits. False if there is no editor, or no terminal for it. */
export function openEditor(path: string): boolean {
  const editor = process.env.VISUAL || process.env.EDITOR;
  if (!editor || !process.stdin.isTTY) return false;
  const argument = process.platform === "win32" ? `"${path}"` : quoted(path);
  if (spawnSync(`${editor} ${argument}`, { shell: true, stdio: "inherit" }).status === 0) return true;
  throw new KeelsonError(
    "invalid_input",
    `The editor (${editor}) failed, so nothing was revised. The text is in ${path}.`,
  );
}
