import { survey } from "../../examples/brief/evidence/index.ts";
import { open } from "../support/scratch.ts";

/** A library that has indexed a folder. */
export async function surveyed(folder) {
  const runtime = await open({ db: ":memory:" });
  const library = { index: (name) => runtime.index(name) };
  await survey(folder, library);
  return library;
}
