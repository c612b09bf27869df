import { multiModalFusion } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { tokens: number }): Stage =>
  stage(
    multiModalFusion("inputs", parameters),
    // Add paths of tables, PDFs, logs and images.
    ({ id, text }) => [{ name: id, text }, "knowledge/leaks.md"],
    ({ parts, tokens }) => `${parts.map(({ status }) => status).join(", ")}; ${tokens} tokens`,
  );
