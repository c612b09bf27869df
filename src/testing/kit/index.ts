export { record } from "./record.ts";
export type { Exchange, Recording } from "./recording.ts";
export { type ReplayOptions, replay } from "./replay.ts";
export { type Reply, type Script, type ScriptedModel, scriptedModel } from "./scripted-model.ts";
export { type TestClock, type TestRuntime, type TestRuntimeOptions, testRuntime } from "./test-runtime.ts";
