// No runtime at all: one row and one transaction for each step.
export async function open({ file, sync }) {
  const { DatabaseSync } =
    process.getBuiltinModule("node:sqlite") ?? (await import("@photostructure/sqlite"));
  const db = new DatabaseSync(file);
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${sync === "all" ? "FULL" : "NORMAL"}`);
  db.exec("CREATE TABLE steps (n INTEGER PRIMARY KEY, value TEXT)");
  const insert = db.prepare("INSERT INTO steps (value) VALUES (?)");
  return {
    chain: (steps) => async () => {
      let count = 0;
      while (count < steps) count += Number(insert.run(JSON.stringify(count)).changes);
      return count;
    },
    close: () => db.close(),
  };
}
