/** Splits a run's, nested run's or waiting id into the root's id and a path that is "" or starts with "/". */
export function splitId(id: string): { run: string; path: string } {
  const cut = String(id).indexOf("/");
  return cut < 0 ? { run: String(id), path: "" } : { run: id.slice(0, cut), path: id.slice(cut) };
}
