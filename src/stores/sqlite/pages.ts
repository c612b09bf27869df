import type { Page, PageTerms } from "../../ports/ledger.ts";
import type { Sql } from "./connection.ts";

export function pageOf(db: Sql, book: string, version = Number.MAX_SAFE_INTEGER): Page | undefined {
  const sql = "SELECT version, text FROM pages WHERE book = ? AND version <= ? ORDER BY version DESC LIMIT 1";
  const [row] = db.all(sql, book, version);
  return typeof row?.text === "string" ? { version: Number(row.version), text: row.text } : undefined;
}

export function turnPage(
  db: Sql,
  book: string,
  { version, text }: Page,
  { key, keep, sync }: PageTerms,
): boolean {
  return db.transaction(sync, () => {
    if (
      key !== undefined &&
      db.value("SELECT 1 FROM pages WHERE book = ? AND key = CAST(? AS TEXT)", book, key)
    )
      return true;
    if ((db.value("SELECT max(version) FROM pages WHERE book = ?", book) ?? 0) !== version - 1) return false;
    db.run("INSERT INTO pages VALUES (?, ?, ?, ?)", book, version, key ?? null, text);
    // A key must be remembered for longer than its page.
    db.run("DELETE FROM pages WHERE book = ? AND version = ? AND key IS NULL", book, version - keep);
    db.run("UPDATE pages SET text = NULL WHERE book = ? AND version = ?", book, version - keep);
    return true;
  });
}
