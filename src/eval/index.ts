export type { Case } from "./case.ts";
export { type Answer, type EvalOptions, type EvalReport, evaluate, type Variant } from "./evaluate.ts";
export { type JudgeOptions, judge } from "./judge.ts";
export { type CaseOptions, type DataSet, readCases } from "./read-cases.ts";
export type { Sample, Score, ScoreFunction, Scorer } from "./score.ts";
export { contains, equals, type MatchOptions, near, type TextOptions } from "./scorers.ts";
export type { Interval } from "./statistics.ts";
export type { Comparison, VariantSummary } from "./summary.ts";
export type { Outcome, Trial } from "./trial.ts";
