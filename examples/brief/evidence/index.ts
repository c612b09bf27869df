export { type Contradiction, contradictions } from "./contradictions.ts";
export type { Hit } from "./hits.ts";
export { type Library, type Survey, survey } from "./library.ts";
export { planQuery, type Query } from "./query.ts";
export { describePosition, Quotation } from "./quotation.ts";
export { byKeyword, byPhrase, byProximity } from "./searches.ts";
export { type Selection, select } from "./select.ts";
export { checkQuotations, locate, type Passage, type Place, readPassage } from "./sources.ts";
