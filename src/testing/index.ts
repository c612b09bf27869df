export * from "../eval/index.ts";
