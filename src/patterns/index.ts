export {
  type Guardrail,
  type GuardrailSandwichOptions,
  guardrailSandwich,
} from "./action/guardrail-sandwich.ts";
export {
  type FailedPlan,
  type PlanAndExecuteOptions,
  type PlanAndExecuteResult,
  type PlanRequest,
  planAndExecute,
} from "./action/plan-and-execute.ts";
export {
  type ChainScope,
  type ChainStep,
  type PromptChain,
  type PromptChainingOptions,
  promptChaining,
} from "./action/prompt-chaining.ts";
export { type ReactLoopOptions, reactLoop, type StallOptions, stallSteering } from "./action/react-loop.ts";
export {
  type DispatchCall,
  type DispatchChoice,
  type Dispatched,
  type DispatchSteeringOptions,
  dispatchSteering,
  type ToolDispatchOptions,
  toolDispatch,
} from "./action/tool-dispatch.ts";
export type { ToolPolicy } from "./action/tool-policy.ts";
export {
  type AdversarialReviewOptions,
  type AuthorResponse,
  adversarialReview,
  type Contested,
  type Objection,
  type Released,
} from "./collaboration/adversarial-review.ts";
export type { DelegatedItem, DelegationGap, DelegationReport } from "./collaboration/coverage.ts";
export type { Dispute, DisputeArgument, DisputeOptions, DisputeSide } from "./collaboration/disputes.ts";
export {
  type FanOutGatherOptions,
  fanOutGather,
  type Gathered,
  type GatherGap,
} from "./collaboration/fan-out-gather.ts";
export {
  type HandoffChainOptions,
  type HandoffResult,
  type HandoffStage,
  handoffChain,
} from "./collaboration/handoff-chain.ts";
export {
  type DelegationLevel,
  type DelegationWorker,
  type HierarchicalDelegationOptions,
  hierarchicalDelegation,
} from "./collaboration/hierarchical-delegation.ts";
export type { TriageDecision, TriagedContext } from "./context/context-packet.ts";
export type { ContextPriority, ContextSource, InstructionLayers } from "./context/context-sources.ts";
export {
  type ContextTriage,
  type ContextTriageOptions,
  contextTriage,
  type RelevanceQuestion,
  relevantByKeywords,
  type TriagedAgentOptions,
} from "./context/context-triage.ts";
export { type DiscoveryItem, type DiscoverySource, folderSource } from "./context/discovery-source.ts";
export type { FusionInput, Modality } from "./context/modal-forms.ts";
export {
  type FusedContext,
  type FusedPart,
  type MultiModalFusionOptions,
  multiModalFusion,
} from "./context/multi-modal-fusion.ts";
export {
  assessByKeywords,
  type DiscoveredItem,
  type Discovery,
  type DiscoveryAssessment,
  type DiscoveryReading,
  type ProgressiveDiscoveryOptions,
  progressiveDiscovery,
} from "./context/progressive-discovery.ts";
export type { RecordEntry } from "./context/running-record.ts";
export {
  type CompactionOptions,
  type CompactionState,
  compactionSteering,
  type OlderTurns,
  type SemanticCompactionOptions,
  semanticCompaction,
  summaryByPhrases,
  type TurnsSummary,
} from "./context/semantic-compaction.ts";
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
  type AlertRule,
  type ObservabilityHarness,
  type ObservabilityHarnessOptions,
  observabilityHarness,
  type RunReport,
  type RunSurvey,
} from "./governance/observability-harness.ts";
export type { RunAlert } from "./governance/observation/alerts.ts";
export type { ObservedSpan } from "./governance/observation/reading.ts";
export type { Redaction } from "./governance/observation/redaction.ts";
export type { ObservedTotals } from "./governance/observation/totals.ts";
export {
  type ProgressiveCommitment,
  type ProgressiveCommitmentOptions,
  progressiveCommitment,
} from "./governance/progressive-commitment.ts";
export { type Judge, judgement, type Question, type Rule } from "./judgement.ts";
export { judgementOrRule } from "./judgement-or-rule.ts";
export type { CitedAnswer, RetrievedChunk, ShownChunk } from "./memory/citations.ts";
export type { FailureEntry } from "./memory/failure-entries.ts";
export {
  type FailureJournal,
  type FailureJournalOptions,
  type FailureWarning,
  failureJournal,
} from "./memory/failure-journal.ts";
export type { FailureClass, FailureFacts } from "./memory/failure-signature.ts";
export {
  type FactToRetain,
  type HierarchicalRetention,
  type HierarchicalRetentionOptions,
  hierarchicalRetention,
} from "./memory/hierarchical-retention.ts";
export {
  type Assignment,
  type ProgressTracking,
  type ProgressTrackingOptions,
  progressTracking,
} from "./memory/progress-tracking.ts";
export {
  bestChunk,
  type RagPipelineOptions,
  type RagRequest,
  type RagResult,
  ragPipeline,
} from "./memory/rag-pipeline.ts";
export type {
  RetainedFact,
  RetentionLimits,
  RetentionScope,
  RetentionTier,
} from "./memory/retention-tiers.ts";
export type { TodoItem } from "./memory/todo-list.ts";
export type { OtherwiseOptions } from "./otherwise.ts";
export type { ExploredBranch, ExploredPath } from "./reasoning/candidates.ts";
export {
  type ChainOfThoughtOptions,
  chainOfThought,
  type NextThoughts,
  type ReasonedAnswer,
  type ThinkingEffort,
  type ThoughtSoFar,
} from "./reasoning/chain-of-thought.ts";
export {
  type ComplexityRoutingOptions,
  type ComplexityTier,
  complexityBasedRouting,
  complexityBySigns,
  type RoutedAnswer,
  type TierAttempt,
  type TierOptions,
} from "./reasoning/complexity-based-routing.ts";
export type { Hypothesis, HypothesisFinding, ProposedHypothesis } from "./reasoning/hypotheses.ts";
export {
  type HypothesisTestingOptions,
  type HypothesisTestingResult,
  iterativeHypothesisTesting,
} from "./reasoning/iterative-hypothesis-testing.ts";
export {
  type BranchRequest,
  type ExplorationResult,
  type ParallelExplorationOptions,
  parallelExploration,
} from "./reasoning/parallel-exploration.ts";
export type { HypothesisProbe, Inquiry, ProbeObservation, ProbeRequest } from "./reasoning/probing.ts";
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
  type AdvisedTask,
  type Episode,
  type ExperienceReplayOptions,
  type ExperienceReplayResult,
  experienceReplay,
} from "./reflection/experience-replay.ts";
export {
  type DraftRequest,
  type GeneratorCriticOptions,
  type GeneratorCriticResult,
  generatorCritic,
} from "./reflection/generator-critic.ts";
export type { Lesson } from "./reflection/lessons.ts";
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
export {
  type Repair,
  type RepairRequest,
  type SelfHealLoopOptions,
  type SelfHealResult,
  selfHealLoop,
  type TriedRepair,
} from "./reflection/self-heal-loop.ts";
export { readSkills, type Skill, type SkillCase, type SkillFolder } from "./reflection/skill-folder.ts";
export {
  type SkillChoice,
  type SkillPackageOptions,
  type SkillPackageResult,
  skillPackage,
} from "./reflection/skill-package.ts";
export type { SkillRequest, SkillStanding } from "./reflection/skill-trials.ts";
export type { AgentStep } from "./transcript.ts";
