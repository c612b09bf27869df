export { type Advice, advise, type PatternChoice } from "./advise.ts";
export {
  CATALOGUE,
  type CognitiveFunction,
  FUNCTIONS,
  type PatternEntry,
  type PatternId,
  TOPOLOGIES,
  type Topology,
} from "./catalogue.ts";
export type { Impact } from "./impact.ts";
export { type Assumptions, type Authority, type BoundJob, type Job, NEEDS, type Need } from "./job.ts";
export { LAWS, type Law } from "./laws.ts";
export type { PatternParameters } from "./parameters.ts";
export type { Grounds, TopologyChoice } from "./selection.ts";
export { type LawWarning, lawWarnings } from "./warnings.ts";
