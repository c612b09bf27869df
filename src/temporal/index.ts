import { withSdk } from "./host.ts";

export { temporal } from "./host.ts";
export type { TemporalOptions, TemporalTls } from "./options.ts";

/** Makes and caches the workflow's bundle, as a worker's first start would. Call it while building an image. */
export async function prepareWorker(): Promise<void> {
  await (await withSdk(() => import("./bundle.ts"))).workflowBundle();
}
