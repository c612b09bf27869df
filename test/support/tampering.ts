import { DatabaseSync } from "@photostructure/sqlite";
import { entryAfter, genesis } from "../../src/runtime/journal.ts";
import { shorten, spelledOut } from "../../src/stores/shorthand.ts";

/** Edits a run's entries. With `rechain`, the hashes are made to fit again, as a careful forger would. */
export function tamper(db, id, edit, rechain = true) {
  const file = new DatabaseSync(db);
  const run = file.prepare("SELECT n, id, plan FROM runs WHERE id = ?").get(id);
  const entries = file
    .prepare("SELECT place, at, events FROM entries WHERE place >> 32 = ? ORDER BY place")
    .all(run.n)
    .map(spelledOut);
  let position = genesis(run);
  for (const { place, ...stored } of entries) {
    const { at, events } = { ...stored, ...edit(stored) };
    const { seq, hash } = entryAfter(position, at, events);
    position = { seq, head: hash };
    file
      .prepare("UPDATE entries SET at = ?, events = ?, hash = iif(?, unhex(?), hash) WHERE place = ?")
      .run(at, shorten(events), Number(rechain), hash, place);
  }
  if (rechain) file.prepare("UPDATE runs SET head = ? WHERE id = ?").run(position.head, id);
  file.close();
}

export function execute(db, sql) {
  const file = new DatabaseSync(db);
  file.exec(sql);
  file.close();
}
