// For one page alone: npx vitest run test/docs.test.ts -t docs/agents.md
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";
import { tryExamples } from "./support/doc-examples.ts";
import { ROOT } from "./support/processes.ts";

const pages = readdirSync(join(ROOT, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name.replaceAll(sep, "/")}`)
  .concat("README.md");
const textOf = (page) => readFileSync(join(ROOT, page), "utf8");
const examplesIn = (page) => [...textOf(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);

const PRINTED = { "README.md": /^done$/m, "docs/runtime.md": /^done 3$/m };

let outcomes: ReturnType<typeof tryExamples>;
for (const page of pages.filter((page) => examplesIn(page).length > 0)) {
  const options = { meta: { page }, timeout: 180_000 };
  test(`the code in ${page} compiles against the built package, and runs`, options, async ({ task }) => {
    // The first of these tests tries the pages of all that were chosen to run.
    const chosen = task.file.tasks.flatMap(({ mode, meta }) => (mode === "run" && meta.page) || []);
    outcomes ??= tryExamples(chosen.map((page) => [page, examplesIn(page)]));
    expect((await outcomes).get(page)).toEqual({
      typeErrors: [],
      stdout: expect.stringMatching(PRINTED[page] ?? ""),
      stderr: "",
      code: 0,
    });
  });
}

test.each(pages)("the links in %s lead somewhere", (page) => {
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].filter(
    ([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(ROOT, target))) return true;
      return anchor && !new RegExp(`^#+ ${anchor.replaceAll("-", "[ ,-]+")}$`, "im").test(textOf(target));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the reference has every error code", () => {
  const [union] = /type ErrorCode =[^;]+/.exec(textOf("src/core/error.ts"));
  const codes = union.match(/(?<=")\w+(?=")/g);
  expect(codes).toContain("invalid_input");
  expect(codes.filter((code) => !textOf("docs/runtime.md").includes(`\`${code}\``))).toEqual([]);
});
