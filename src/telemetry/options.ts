import type { TracerProvider } from "@opentelemetry/api";

export interface TelemetryOptions {
  /** The global one unless set. Give it `runIds` as its `idGenerator`. */
  tracerProvider?: TracerProvider;
  /** Also records prompts, replies, tools' arguments and results, error messages and reviewers' names. */
  content?: boolean;
}
