// Tests each bet of the design against its alternative. See docs/performance.md.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { dispatch } from "./dispatch.ts";
import { evidence } from "./evidence.ts";
import { governor } from "./governor.ts";
import { machinery } from "./machinery.ts";
import { workers } from "./workers.ts";

const BETS = { dispatch, governor, workers, evidence, machinery };
const text = { type: "string" } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    model: text,
    data: text,
    trials: { ...text, default: "48" },
    context: { ...text, default: "100000" },
  },
});
const [trials, contextTokens] = [Number(values.trials), Number(values.context)];
if (positionals.some((name) => !(name in BETS)) || !(trials >= 4) || !(contextTokens >= 2000)) {
  console.error(
    `Usage: npm run bench:ablations -- [${Object.keys(BETS).join(" | ")}]... [--model SPEC] [--context TOKENS] [--data FOLDER] [--trials N]`,
  );
  process.exit(2);
}

const line = (...cells: string[]): string => `| ${cells.join(" | ")} |`;
for (const name of positionals.length > 0 ? positionals : Object.keys(BETS)) {
  const folder = mkdtempSync(join(tmpdir(), "keelson-bench-"));
  try {
    const { basis, rows } = await BETS[name]({
      folder,
      trials,
      contextTokens,
      model: values.model,
      data: values.data,
    });
    const measures = Object.keys(Object.values(rows)[0] ?? {});
    const table = [
      line("", ...measures),
      line("---", ...measures.map(() => "---:")),
      ...Object.entries(rows).map(([arm, row]) => line(arm, ...Object.values(row))),
    ];
    console.log([`## ${name}`, "", basis, "", ...(measures.length > 0 ? [...table, ""] : [])].join("\n"));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
