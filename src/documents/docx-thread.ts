import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";

// mammoth parses in one synchronous step that takes seconds on a long document, so it gets a thread,
// which can also be stopped. The script is inline so that it runs alike from source and from a build.
const SCRIPT = `
const { parentPort, workerData } = require("node:worker_threads");
const mammoth = require(workerData);
const convertImage = mammoth.images.imgElement(() => ({ src: "" }));
parentPort.on("message", (bytes) =>
  mammoth.convertToHtml({ buffer: Buffer.from(bytes) }, { convertImage, includeEmbeddedStyleMap: false }).then(
    (result) => parentPort.postMessage(result.value),
    () => parentPort.postMessage(null),
  ),
);`;

/** Kept between files because starting a thread costs more than most documents do. */
let idle: Worker | undefined;

/** A DOCX file as HTML, or undefined if it is damaged. */
export async function docxToHtml(
  bytes: Buffer,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  const thread = idle ?? startThread();
  idle = undefined;
  try {
    thread.ref();
    thread.postMessage(bytes);
    const [html]: unknown[] = await once(thread, "message", { signal });
    thread.unref();
    idle ??= thread;
    return typeof html === "string" ? html : undefined;
  } finally {
    if (idle !== thread) await thread.terminate();
  }
}

function startThread(): Worker {
  const thread = new Worker(SCRIPT, {
    eval: true,
    execArgv: ["--no-warnings"],
    workerData: createRequire(import.meta.url).resolve("mammoth"),
    resourceLimits: { maxOldGenerationSizeMb: 4096 },
  });
  thread.on("error", (): void => {
    if (idle === thread) idle = undefined;
  });
  return thread;
}
