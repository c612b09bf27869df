// Two changes to the build that make a process start sooner, and change nothing else.
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { transform } from "esbuild";

const BUILT_IN = /^import \{([^}]*)\} from "(node:[\w/]+)";$/gm;
const HOLDER = "keelson:built-ins";

/**
 * Importing a module of Node's makes it load all that the module could lazily need, such as web crypto and streams, and
 * that was a quarter of a start. So each imported name becomes a look-up that loads its module on first use.
 */
async function withLazyBuiltIns(source, path) {
  const define = {};
  const rest = source.replace(BUILT_IN, (_, names, id) => {
    for (const name of names.split(",").map((each) => each.trim())) {
      const [exported, local = exported] = name.split(" as ");
      if (name && !name.startsWith("type "))
        define[local] = `node.${id.slice(5).replace("/", "_")}.${exported}`;
    }
    return "";
  });
  if (Object.keys(define).length === 0) return source;
  for (const local in define) define[local] = `$${define[local]}`;
  const { code } = await transform(rest, { loader: "ts", define, sourcefile: path, target: "node20.19" });
  return `import { $node } from "${HOLDER}";\n${code}`;
}

function holderOf(ids) {
  const getters = ids.map((id) => {
    const name = id.slice(5).replace("/", "_");
    return `get ${name}() { return loaded.${name} ??= process.getBuiltinModule("${id}"); },`;
  });
  return `const loaded = {};\nexport const $node = {\n${getters.join("\n")}\n};`;
}

/** The sources that importing one loads at once. */
function loadedWith(inputs, path, found = new Set()) {
  found.add(path);
  for (const { path: next, kind, external } of inputs[path].imports)
    if (kind === "import-statement" && !external && !found.has(next)) loadedWith(inputs, next, found);
  return found;
}

/**
 * esbuild makes a chunk for each set of entry points that share some code, which cut the public API into sixty files. If
 * every other source imports it too, it is one. `inputs` are those of a build without this plugin.
 */
export function quickStart(root, inputs) {
  const main = loadedWith(inputs, "src/index.ts");
  const ids = Object.values(inputs).flatMap(({ imports }) =>
    imports.map(({ path }) => path).filter((path) => path.startsWith("node:")),
  );
  return {
    name: "quick-start",
    setup(build) {
      build.onResolve({ filter: /^keelson:/ }, () => ({ path: "built-ins", namespace: "keelson" }));
      build.onLoad({ filter: /./, namespace: "keelson" }, () => ({ contents: holderOf([...new Set(ids)]) }));
      build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        const source = await withLazyBuiltIns(readFileSync(path, "utf8"), path);
        const first = main.has(relative(root, path).replaceAll("\\", "/"))
          ? ""
          : `import ${JSON.stringify(`${root}src/index.ts`)};\n`;
        return { contents: first + source, loader: "ts" };
      });
    },
  };
}
