// Plays each seed that its parent sends, on the build that its argument names.
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const { simulate } = await import(pathToFileURL(join(process.argv[2], "testing/simulator/simulation.js")));

process.on("message", async (seed) => process.send(await simulate(seed)));
process.send("ready");
