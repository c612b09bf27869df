export { type Reply, type Script, type ScriptedModel, scriptedModel } from "./scripted-model.ts";
export { type TestClock, type TestRuntime, type TestRuntimeOptions, testRuntime } from "./test-runtime.ts";
