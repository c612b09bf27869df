// Holds the public API to api-report.txt, so that no change to it goes unseen. With --write, it brings that file up to date.
import { readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { createJiti } from "jiti";
import ts from "typescript";
import { EXPORTED } from "./bundle.js";

const root = join(import.meta.dirname, "..");
const REPORT = join(root, "api-report.txt");

function declarations() {
  const entries = Object.entries(EXPORTED).map(([name, source]) => [
    name,
    join(root, source.replace(/^src(.+)\.ts$/, "dist$1.d.ts")),
  ]);
  const program = ts.createProgram(
    entries.map(([, file]) => file),
    { module: ts.ModuleKind.NodeNext, types: [] },
  );
  const checker = program.getTypeChecker();
  const printer = ts.createPrinter({ removeComments: true });
  const reached = new Map();
  const reach = (found) => {
    const symbol = found && found.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(found) : found;
    for (const node of symbol?.declarations ?? []) {
      const statement = ts.isVariableDeclaration(node) ? node.parent.parent : node;
      const file = node.getSourceFile();
      const isOurs = relative(root, file.fileName).startsWith("dist");
      if (!isOurs || statement.parent !== file || reached.has(statement)) continue;
      const text = printer.printNode(ts.EmitHint.Unspecified, statement, file);
      // Where a type lives is no part of the API.
      reached.set(statement, [
        symbol.name,
        text.replace(/^(export )?(declare )?/, "").replace(/import\("\.[^"]*"\)\./g, ""),
      ]);
      const visit = (inner) =>
        void (ts.isIdentifier(inner) ? reach(checker.getSymbolAtLocation(inner)) : inner.forEachChild(visit));
      visit(statement);
    }
  };
  const lists = entries.map(([name, file]) => {
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    exported.forEach(reach);
    return `# ${name}\n\n${exported
      .map((symbol) => symbol.name)
      .sort()
      .join("\n")}`;
  });
  const sorted = [...reached.values()].sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
  return [...lists, `# Declarations\n\n${sorted.map(([, text]) => text).join("\n")}`];
}

async function commandsAndRoutes() {
  const load = (path) => createJiti(import.meta.url).import(join(root, path));
  const { commands } = (await load("src/cli/program.ts")).commandLine(() => {});
  const { ADDRESSES } = await load("src/api/addresses.ts");
  const usage = (command) =>
    [
      `${command.name()} ${command.usage().replace(/\[options\] ?/, "")}`.trim(),
      ...command.options.map(({ flags }) => `  ${flags}`),
    ].join("\n");
  const routes = Object.values(ADDRESSES);
  return [
    `# Commands\n\n${commands.map(usage).sort().join("\n")}`,
    `# Routes\n\n${routes.sort().join("\n")}`,
  ];
}

const heading = "Everything that a program may rely on. Written by: npm run check:api -- --write";
const report = `${[heading, ...(await commandsAndRoutes()), ...declarations()].join("\n\n")}\n`;
if (process.argv.includes("--write")) writeFileSync(REPORT, report);
const stored = readFileSync(REPORT, "utf8");
if (stored !== report) {
  const [before, after] = [stored, report].map((text) => new Set(text.split("\n")));
  const only = (these, those, mark) =>
    [...these].filter((line) => !those.has(line)).map((line) => `${mark} ${line}`);
  console.error([...only(before, after, "-"), ...only(after, before, "+")].slice(0, 80).join("\n"));
  console.error("The public API differs from api-report.txt. Nothing that was released may go or narrow.");
  console.error("If this only adds to it: npm run check:api -- --write");
  process.exitCode = 1;
}
