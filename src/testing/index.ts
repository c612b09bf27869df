export * from "../eval/index.ts";
export * from "./kit/index.ts";
