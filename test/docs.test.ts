import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { launch, ROOT } from "./support/processes.ts";
import { scratch } from "./support/scratch.ts";

const pages = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)];
const textOf = (page) => readFileSync(join(ROOT, page), "utf8");

test("the code in the docs compiles against the built package, and runs", async () => {
  expect(await launch(process.execPath, ["scripts/ready.js", "--types"]).ended).toMatchObject({ code: 0 });
  const blocks = pages.flatMap((page) =>
    [...textOf(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
      `${page.replace(/\W/g, "-")}-${index}.ts`,
      code,
    ]),
  );
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
    skipLibCheck: true,
  };
  const cwd = scratch({
    ...Object.fromEntries(blocks),
    "all.js": blocks.map(([name]) => `await import("./${name.replace(/ts$/, "js")}");`).join("\n"),
    "docs/lease.txt": "The rent is due monthly.",
    "package.json": '{ "type": "module" }',
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/keelson"));
  for (const name of ["zod", "ai", "@types"])
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  const run = (...args) => launch(process.execPath, args, { cwd }).ended;
  expect(await run(join(ROOT, "node_modules/typescript/bin/tsc"))).toMatchObject({ code: 0, stdout: "" });
  expect(await run("all.js")).toMatchObject({
    code: 0,
    stderr: "",
    stdout: expect.stringMatching(/^done\n[\s\S]*^done 3\n/m),
  });
}, 120_000);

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
