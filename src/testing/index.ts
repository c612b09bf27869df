export * from "../eval/index.ts";
export * from "./conformance/index.ts";
export type { Surprise } from "./explorer/choices.ts";
export type { Coverage, Covered } from "./explorer/coverage.ts";
export { explore } from "./explorer/explore.ts";
export type { Counterexample, Exploration, ExploreOptions, Finding, PathResult } from "./explorer/options.ts";
export { describeExploration } from "./explorer/report.ts";
export * from "./kit/index.ts";
