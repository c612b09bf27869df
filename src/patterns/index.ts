export {
  type FailedPlan,
  type PlanAndExecuteOptions,
  type PlanAndExecuteResult,
  type PlanRequest,
  planAndExecute,
} from "./action/plan-and-execute.ts";
export {
  type Guardrail,
  type GuardrailSandwichOptions,
  guardrailSandwich,
} from "./action/guardrail-sandwich.ts";
export {
  type ActionGrade,
  type ApprovalGateOptions,
  type ApprovalRules,
  approvalGate,
} from "./governance/approval-gate.ts";
export type { BlastLimit, BlastRadiusOptions } from "./governance/blast-levels.ts";
export {
  type BlastGuardOptions,
  type BlastRadius,
  type BlastStatus,
  blastRadiusControl,
} from "./governance/blast-radius-control.ts";
export type { CommitmentBar, CommitmentRecord, CommitmentStage } from "./governance/commitment-record.ts";
export type { Gated, GateOptions, GateResult } from "./governance/gate/design.ts";
export type { Approvers } from "./governance/gate/sign-off.ts";
export type { Halt } from "./governance/kill-switch.ts";
export {
  type ProgressiveCommitment,
  type ProgressiveCommitmentOptions,
  progressiveCommitment,
} from "./governance/progressive-commitment.ts";
export { type Judge, judgement, type Question, type Rule } from "./judgement.ts";
export type { OtherwiseOptions } from "./otherwise.ts";
export {
  type Appraisal,
  type Critic,
  type CriticOptions,
  type Critique,
  type CritiqueIssue,
  critic,
  type Rubric,
  type Submission,
} from "./reflection/critique.ts";
export type { DraftingRound, DraftingStop } from "./reflection/drafting.ts";
export {
  type DraftRequest,
  type GeneratorCriticOptions,
  type GeneratorCriticResult,
  generatorCritic,
} from "./reflection/generator-critic.ts";
export {
  type ParallelReflectionOptions,
  parallelReflection,
  type ReflectionPolicy,
} from "./reflection/parallel-reflection.ts";
export {
  type ReflectionDomain,
  type ReflectionRoutingOptions,
  reflectionRouting,
} from "./reflection/reflection-routing.ts";
