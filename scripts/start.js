// npm start: runs the brief, over this project's docs unless a folder is given.
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { main } from "../dist/cli/main.js";

const USAGE =
  'npm start -- [--folder DIR] [--publish-to FILE|URL] [--model SPEC] [--db FILE] [--key KEY] [--json] ["question"]';
const QUESTION = "What happens when a worker is killed after an effect was sent?";

const root = join(import.meta.dirname, "..");
// npm runs scripts from the project's root; the user's paths are from where they typed the command.
const typed = (path) =>
  /^[a-z][a-z0-9+]+:\/\//i.test(path) ? path : resolve(process.env.INIT_CWD ?? ".", path);

function parse() {
  const text = { type: "string" };
  const flag = { type: "boolean" };
  const options = {
    folder: text,
    "publish-to": text,
    model: text,
    db: text,
    key: text,
    json: flag,
    help: flag,
  };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message.split(". ")[0]);
  }
}

function refuse(problem) {
  console.error(`keelson: ${problem}.\nUsage: ${USAGE}`);
  process.exit(2);
}

const { values, positionals } = parse();
if (values.help) {
  console.log(`Usage: ${USAGE}`);
  process.exit(0);
}
if (values.folder !== undefined && positionals.length === 0) refuse("Give a question to ask of that folder");

const input = {
  question: positionals.length > 0 ? positionals.join(" ") : QUESTION,
  folder: values.folder === undefined ? join(root, "docs") : typed(values.folder),
  publishTo:
    values["publish-to"] === undefined ? join(root, ".keelson", "brief.md") : typed(values["publish-to"]),
};
const args = [
  "run",
  join(root, "examples", "brief", "workflow.ts"),
  "--ask",
  "--input",
  JSON.stringify(input),
];
if (values.db !== undefined) args.push("--db", typed(values.db));
for (const name of ["model", "key"]) if (values[name] !== undefined) args.push(`--${name}`, values[name]);
if (values.json) args.push("--json");

const code = await main(args);
// A draft left waiting for its review is how this command is meant to end.
process.exit(code === 3 ? 0 : code);
