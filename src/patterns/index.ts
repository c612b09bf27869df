export { type Judge, judgement, type Question, type Rule } from "./judgement.ts";
