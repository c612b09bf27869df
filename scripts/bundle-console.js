// Turns console/ into the few static files that the server hands out. They name no other host.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));

/** The licence of each package that has a part in the files. */
function licencesOf(inputs) {
  const folders = new Set(
    inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const texts = [...folders].sort().map((folder) => {
    const file = readdirSync(join(root, folder)).find((name) => /^licen[sc]e/i.test(name));
    return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(root, folder, file), "utf8")}`;
  });
  return texts.join(`\n${"-".repeat(80)}\n`);
}

export async function bundleConsole(outdir) {
  rmSync(outdir, { recursive: true, force: true });
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ["console/main.tsx", "console/styles/index.css"].map((path) => ({
      in: path,
      out: "console",
    })),
    outdir,
    assetNames: "[name]",
    bundle: true,
    minify: true,
    metafile: true,
    format: "esm",
    target: ["chrome123", "firefox128", "safari17.5"],
    loader: { ".woff2": "file" },
    legalComments: "none",
  });
  for (const name of ["index.html", "icon.svg"])
    copyFileSync(join(root, "console", name), join(outdir, name));
  writeFileSync(join(outdir, "licences.txt"), licencesOf(Object.keys(metafile.inputs)));
}
