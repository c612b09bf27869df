import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { sha256 } from "../values/digest.ts";
import { bundleWorkflowCode, DefaultLogger } from "./sdk.ts";

const require = createRequire(import.meta.url);
let bundle: Promise<{ code: string }> | undefined;

/**
 * The workflow with the SDK's own code round it. A worker takes only a bundle that its very version of the SDK made,
 * so the package cannot bring one: the first worker makes it, and leaves it in `node_modules/.cache` for the others.
 */
export function workflowBundle(): Promise<{ code: string }> {
  bundle ??= find();
  return bundle;
}

/** The source map is two thirds of the bundle, and each worker would decode and index it at its start. The SDK demands one. */
function withBlankMap(code: string): string {
  const map = { version: 3, file: "keelson-workflow.js", sources: [], names: [], mappings: "" };
  const directive = "//# sourceMappingURL=data:application/json;";
  return `${code.slice(0, code.lastIndexOf(directive))}${directive}base64,${btoa(JSON.stringify(map))}`;
}

async function find(): Promise<{ code: string }> {
  const workflowsPath = join(dirname(require.resolve("keelson/package.json")), "dist/temporal/workflow.js");
  const sdk = require.resolve("@temporalio/worker").replace(/[\\/]@temporalio[\\/]worker[\\/].*?$/, "");
  const manifest = await readFile(join(sdk, "@temporalio/worker/package.json"), "utf8");
  const name = sha256(manifest + (await readFile(workflowsPath, "utf8"))).slice(0, 32);
  const cached = join(sdk, ".cache/keelson", `workflow-${name}.js`);
  const found = await readFile(cached, "utf8").catch(() => undefined);
  if (found) return { code: found };

  const made = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
  const code = withBlankMap(made.code);
  try {
    await mkdir(dirname(cached), { recursive: true });
    await writeFile(`${cached}.${process.pid}`, code);
    await rename(`${cached}.${process.pid}`, cached);
  } catch {
    // Where nothing may be written, each process makes its own.
  }
  return { code };
}
