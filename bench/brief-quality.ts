// Measures the brief's retrieval against the lawyers' labels of CUAD v1 (The Atticus Project, CC BY 4.0).
// Usage: npm run bench:brief -- FOLDER [tuning|held-out]
// FOLDER holds txt/ and labels.jsonl. Only labelled files are scored.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime } from "keelson";
import {
  byKeyword,
  byPhrase,
  byProximity,
  checkQuotations,
  type Library,
  planQuery,
  type Query,
  type Quotation,
  type Selection,
  select,
  survey,
} from "../examples/brief/evidence/index.ts";

interface Label {
  readonly file: string;
  readonly clauses: Readonly<Record<string, readonly string[]>>;
}

/** A question, the clause type that answers it, and what the labelled passage must mention. */
type ListCase = readonly [question: string, clause: string, mentions?: RegExp];

interface Suite {
  readonly lists: readonly ListCase[];
  readonly unanswerable: readonly string[];
  /** Whether the even or the odd files are asked about by name. */
  readonly namedRemainder: number;
}

const LAW = "Governing Law";
const SUITES: Readonly<Record<string, Suite>> = {
  tuning: {
    lists: [
      ["Which agreements are governed by the law of Nevada?", LAW, /nevada/i],
      ["Which contracts choose Nevada law?", LAW, /nevada/i],
      ["which agreements are governed by the law of nevada", LAW, /nevada/i],
      ["Which agreements are governed by the law of Texas?", LAW, /texas/i],
      ["Which agreements are governed by New York law?", LAW, /new\s+york/i],
      ["Which contracts are governed by the laws of England?", LAW, /england|english/i],
      ["Which agreements are governed by English law?", LAW, /england|english (law|court)/i],
      ["Which contracts are under Delaware law?", LAW, /delaware/i],
      ["Which contracts select Pennsylvania law?", LAW, /pennsylvania/i],
      ["Which agreements have a cap on liability?", "Cap On Liability"],
      ["Which agreements can be terminated for convenience?", "Termination For Convenience"],
      ["Which contracts have a non-compete clause?", "Non-Compete"],
      ["Which contracts have a change of control clause?", "Change Of Control"],
    ],
    unanswerable: ["Which agreements are governed by the law of Mars?", "What is the recipe for pancakes?"],
    namedRemainder: 0,
  },
  "held-out": {
    lists: [
      ["Which agreements are governed by the law of Florida?", LAW, /florida/i],
      ["Which agreements are governed by the law of Ontario?", LAW, /ontario/i],
      ["List the contracts governed by California law.", LAW, /california/i],
      ["which contracts are governed by north carolina law?", LAW, /north\s+carolina/i],
      ["In which agreements is the governing law that of Illinois?", LAW, /illinois/i],
      ["Which agreements adopt New Jersey law?", LAW, /new\s+jersey/i],
      ["Which agreements are subject to the laws of Massachusetts?", LAW, /massachusetts/i],
      ["What contracts are construed under Israeli law?", LAW, /israel/i],
      ["Which agreements cannot be assigned without consent?", "Anti-Assignment"],
      ["Which agreements grant exclusive rights?", "Exclusivity"],
      ["Which contracts have a most favored nation clause?", "Most Favored Nation"],
      ["Which contracts limit liability for consequential damages?", "Cap On Liability"],
    ],
    unanswerable: [
      "which agreements are governed by the law of atlantis?",
      "Who won the 1998 World Cup?",
      "How long should pasta be boiled?",
      "Which contracts require the delivery of giraffes?",
      "What is the capital of Australia?",
    ],
    namedRemainder: 1,
  },
};

const [root, only] = process.argv.slice(2);
if (root === undefined) {
  console.error("Usage: npm run bench:brief -- FOLDER [tuning|held-out]");
  process.exit(2);
}
const folder = join(root, "txt");
const scratch = mkdtempSync(join(tmpdir(), "keelson-bench-"));
const runtime = await createRuntime({ db: join(scratch, "runs.db") });
const library: Library = { index: (name) => runtime.index(name) };
const lines = readFileSync(join(root, "labels.jsonl"), "utf8").trim().split("\n");
const labels = new Map(lines.map((line) => JSON.parse(line) as Label).map((label) => [label.file, label]));

/** The selection from all three searches, then from each pair. */
async function answer(query: Query): Promise<Selection[]> {
  const [phrase, keyword, proximity] = await Promise.all([
    byPhrase(folder, query, library),
    byKeyword(folder, query, library),
    byProximity(folder, query, library),
  ]);
  return [
    select(query, { phrase, keyword, proximity }),
    select(query, { phrase, keyword }),
    select(query, { phrase, proximity }),
    select(query, { keyword, proximity }),
  ];
}

const percent = (part: number, whole: number): string =>
  whole === 0 ? "-" : `${Math.round((100 * part) / whole)}`;
const row = (cells: readonly string[], title: string): void =>
  console.log(`${cells.map((cell) => cell.padEnd(11)).join("")}${title}`);

async function scoreList([question, clause, mentions = /./]: ListCase): Promise<void> {
  const isRelevant = (file: string): boolean =>
    labels.get(file)?.clauses[clause]?.some((passage) => mentions.test(passage)) === true;
  const relevant = [...labels.keys()].filter(isRelevant).length;
  const selections = await answer(planQuery(question));
  const cells = selections.map(({ quotations }) => {
    const cited = quotations.map(({ file }) => file).filter((file) => labels.has(file));
    const right = cited.filter(isRelevant).length;
    return `${percent(right, cited.length)}/${percent(right, relevant)}`;
  });
  const { quotations = [], omitted = 0 } = selections[0] ?? {};
  row([...cells, `${relevant}`, `${quotations.length}+${omitted}`], question);
}

/** Asks about single contracts by the company in the file's name, where that name is in separate words. */
async function scoreNamed(remainder: number): Promise<void> {
  const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, "");
  const named = [...labels.values()].filter(
    ({ file, clauses }) => /^[A-Z][a-z]+[A-Z]\w*_/.test(file) && clauses[LAW]?.length,
  );
  const asked = named.filter((_, index) => index % 2 === remainder);
  const found = [0, 0, 0, 0];
  for (const { file, clauses } of asked) {
    const company = (file.split("_")[0] ?? "")
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .split(" ")
      .slice(0, 2)
      .join(" ");
    const isRight = (quotation: Quotation): boolean =>
      quotation.file === file &&
      (clauses[LAW] ?? []).some((passage) =>
        letters(quotation.quote).includes(letters(passage).slice(10, 60)),
      );
    const selections = await answer(planQuery(`What law governs the ${company} agreement?`));
    for (const [index, { quotations }] of selections.entries()) {
      if (quotations.some(isRight)) found[index] = (found[index] ?? 0) + 1;
    }
  }
  const cells = found.map((count) => `-/${percent(count, asked.length)}`);
  row(
    [...cells, `${asked.length}`, ""],
    "What law governs the <company> agreement? (labelled passage quoted)",
  );
}

for (const state of ["not yet indexed", "indexed"]) {
  const startedMs = performance.now();
  const { read } = await survey(folder, library);
  const [first] = await answer(planQuery(SUITES.tuning?.lists[state === "indexed" ? 3 : 0]?.[0] ?? ""));
  const issues = await checkQuotations(folder, first?.quotations ?? []);
  const elapsedMs = Math.round(performance.now() - startedMs);
  console.log(
    `Survey, searches, select and check of ${read} files, ${state}: ${elapsedMs} ms, ${issues.length} issues`,
  );
}

for (const [name, suite] of Object.entries(SUITES)) {
  if (only !== undefined && only !== name) continue;
  console.log(`\n${name}: precision/recall in percent, by file`);
  row(["all three", "phr+key", "phr+prox", "key+prox", "relevant", "cited"], "question");
  for (const each of suite.lists) await scoreList(each);
  await scoreNamed(suite.namedRemainder);
  for (const question of suite.unanswerable) {
    const counts = (await answer(planQuery(question))).map(({ quotations }) => `${quotations.length} cited`);
    row([...counts, "0", ""], question);
  }
}
await runtime.close();
rmSync(scratch, { recursive: true });
