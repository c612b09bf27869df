import type { Advice, PatternChoice } from "./advise.ts";
import type { PatternId } from "./catalogue.ts";
import type { Job } from "./job.ts";
import { exactly, LAWS } from "./laws.ts";

/** A project's own files. `copied` are paths under templates/advised, and `written` are made for this job. */
export interface Scaffold {
  copied: string[];
  written: Record<string, string>;
  /** Beside the usual ones. */
  scripts: Record<string, string>;
}

/** From the outermost in. */
const GATES: readonly PatternId[] = [
  "progressive-commitment",
  "approval-gate",
  "blast-radius-control",
  "guardrail-sandwich",
];
const CONCLUDING: readonly PatternId[] = [
  "self-heal-loop",
  "parallel-reflection",
  "reflection-routing",
  "generator-critic",
  "adversarial-review",
];
const AROUND: readonly PatternId[] = [
  "fan-out-gather",
  "hierarchical-delegation",
  "progress-tracking",
  "observability-harness",
];
const ALSO_COPIED: { [Id in PatternId]?: string } = {
  "tool-dispatch": "tools.ts",
  "react-loop": "tools.ts",
  "plan-and-execute": "tools.ts",
  "skill-package": "skills",
};
const COMPOSERS = {
  chain: ["inTurn", "item.ts"],
  route: ["routed", "route.ts"],
  orchestrate: ["orchestrated", "orchestrate.ts"],
} as const;

/** Data as a person would write it in TypeScript. */
export function literal(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{ ${Object.entries(value)
    .map(([key, each]) => `${key}: ${literal(each)}`)
    .join(", ")} }`;
}

function call({ exported, parameters }: PatternChoice, ...more: string[]): string {
  return `${exported}(${[...(Object.keys(parameters).length > 0 ? [literal(parameters)] : []), ...more].join(", ")})`;
}

const reason = ({ law, because }: PatternChoice): string => `// Law ${law}. ${because}`;
const listed = (choices: PatternChoice[]): string =>
  `[\n${choices.map((each) => `  ${reason(each)}\n  ${call(each)},\n`).join("")}]`;

const sampleOf = (batch: boolean): object =>
  batch ? { folder: "inbox" } : { id: "request-1", text: "There is a water leak under the sink." };

function sourceOf({ job, topology, patterns }: Advice): { source: string; copied: string[]; batch: boolean } {
  const among = (ids: readonly PatternId[]): PatternChoice[] =>
    ids.flatMap((id) => patterns.filter((each) => each.id === id));
  const [gather, delegate, track] = AROUND.map((id) => among([id])[0]);
  const batch = Boolean(gather ?? delegate);
  const shape = [topology.main, ...topology.also].find((each) => each in COMPOSERS) as keyof typeof COMPOSERS;
  const [composer, composerFile] = COMPOSERS[shape];
  const studying = patterns.filter(({ id }) => ![...GATES, ...CONCLUDING, ...AROUND].includes(id));
  const gates = among(GATES).reverse();
  const { timeMs, ...rest } = job;
  const stated: Job = { time: exactly(timeMs), ...rest };
  const budget = job.usd === undefined ? "" : `, budget: ${literal({ usd: job.usd })}`;

  const lines = [
    'import { workflow } from "keelson";',
    'import type { Job } from "keelson/advisor";',
    'import { deliver, isDelivered } from "./action.ts";',
    ...(batch
      ? [`import { Folder, filesIn, reading, ${delegate ? "" : "sideBySide, "}summaryOf } from "./batch.ts";`]
      : []),
    `import { ${batch ? "" : "Item, "}inTurn } from "./item.ts";`,
    ...(shape === "chain" ? [] : [`import { ${composer} } from "./${composerFile}";`]),
    ...patterns.flatMap(({ id, exported }) =>
      id === "observability-harness" ? [] : `import ${exported} from "./parts/${id}.ts";`,
    ),
    "",
    "/** `keelson check` holds the workflow to these constraints. */",
    `export const constraints: Job = {\n${Object.entries(stated)
      .map(([key, value]) => `  ${key}: ${literal(value)},\n`)
      .join("")}};`,
    "",
    "/** `keelson explore` starts from these. An input that it made up would not get far. */",
    `export const exploration = ${literal({ inputs: [sampleOf(batch)] })};`,
    "",
    `const study = ${composer}("study", ${listed(studying)});`,
    "",
    `const conclude = inTurn("conclude", ${listed(among(CONCLUDING))});`,
    "",
    'const handle = inTurn("handle", [study, conclude]);',
    "",
    ...gates.flatMap((gate, index) => [
      reason(gate),
      `const ${index === gates.length - 1 ? "act" : `gate${index + 1}`} = ${call(gate, index === 0 ? "deliver" : `gate${index}`)};`,
    ]),
    "",
  ];
  if (batch) {
    const all = delegate
      ? call(delegate, "reading(handle)")
      : `sideBySide(reading(handle), ${gather?.parameters.concurrency})`;
    lines.push(
      ...among(["hierarchical-delegation", "progress-tracking"]).map(reason),
      `const batch = ${track ? call(track, all) : all};`,
      ...(gather ? [reason(gather), `const gather = ${call(gather)};`] : []),
      "",
      `export default workflow("job", { input: Folder${budget} })`,
      '  .step("files", ({ input }) => filesIn(input.folder))',
      '  .child("results", batch, { input: ({ files }) => files.paths })',
      ...(gather ? ['  .child("gathered", gather, { input: ({ results }) => results.items })'] : []),
      `  .step("handled", ({ input, files, results${gather ? ", gathered" : ""} }) =>`,
      "    summaryOf(input.folder, results, [",
      "      ...files.gaps,",
      // biome-ignore lint/suspicious/noTemplateCurlyInString: it is source text
      ...(gather ? ["      ...gathered.conflicts.map(({ subject }) => `They differ on: ${subject}`),"] : []),
      "    ]),",
      "  )",
    );
  } else
    lines.push(`export default workflow("job", { input: Item${budget} })`, '  .child("handled", handle)');
  lines.push(
    '  .child("acted", act, { input: ({ handled }) => handled })',
    "  .done(({ acted }) => acted, { evidence: isDelivered });",
    "",
  );
  return { source: lines.join("\n"), copied: [composerFile, ...(batch ? ["batch.ts", "inbox"] : [])], batch };
}

function configOf(workers: number): string {
  return `import { defineConfig, mailbox } from "keelson";
import job from "./workflow.ts";

// Runs start as items arrive, up to this many at once over all the \`keelson work\` processes that you start.
export default defineConfig({ mailboxes: { items: mailbox({ workflow: job, concurrency: ${workers} }) } });
`;
}

function readmeOf({ topology, patterns, estimate }: Advice): string {
  const stream = "npx keelson work   # then: npx keelson submit items --input @sample.json\n";
  return `# A ${topology.main} workflow

${topology.because} It runs as it is, on plain rules and an invented sample. Each file in \`parts\` says where
your own rules or a model go, and \`action.ts\` is what it does to the world.

\`\`\`sh
npm install
npm start          # add -- --model anthropic:NAME to give it a model
npm test
npm run check
npx keelson explore workflow.ts
${estimate.workers === undefined ? "" : stream}\`\`\`

| Pattern | Law | Why | How it fails |
| --- | --- | --- | --- |
${patterns.map(({ name, id, law, because, fails }) => `| [${name}](parts/${id}.ts) | ${LAWS[law]} | ${because} | ${fails} |\n`).join("")}`;
}

/** The last step of the method: a project that uses every advised pattern, with its parameters. */
export function scaffoldOf(advice: Advice): Scaffold {
  const { source, copied, batch } = sourceOf(advice);
  const ids = advice.patterns.map(({ id }) => id);
  const { workers } = advice.estimate;
  const parts = ids.flatMap((id) => [`parts/${id}.ts`, ...(ALSO_COPIED[id] ? [ALSO_COPIED[id]] : [])]);
  return {
    copied: [...new Set(["item.ts", "action.ts", "knowledge", "workflow.test.ts", ...copied, ...parts])],
    written: {
      "workflow.ts": source,
      "sample.json": `${JSON.stringify(sampleOf(batch), null, 2)}\n`,
      "README.md": readmeOf(advice),
      ...(workers === undefined ? {} : { "keelson.config.ts": configOf(Math.max(1, workers)) }),
    },
    scripts: ids.includes("observability-harness") ? { audit: "jiti parts/observability-harness.ts" } : {},
  };
}
