export { describeExit, type Exit } from "./exit.ts";
export { checkEnvironment } from "./launch.ts";
export { assertSandboxWorks } from "./probe.ts";
export type { ProcessOptions, Running } from "./running.ts";
export { checkSandbox, narrow, type Sandbox, type Size } from "./sandbox.ts";
export { startProcess } from "./start.ts";
