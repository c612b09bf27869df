import { ragPipeline } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

/** With no model, the answer is the best passage. Add an `embedding` model to search by meaning too. */
export default (parameters: { limit: number; tokens: number }): Stage =>
  stage(
    ragPipeline("knowledge", { ...parameters, content: { folder: "knowledge" } }),
    ({ text }) => text.slice(0, 2000),
    ({ answer, citations }) =>
      `${answer ?? "Nothing was found."} ${citations.map(({ source }) => `[${source}]`).join("")}`,
  );
