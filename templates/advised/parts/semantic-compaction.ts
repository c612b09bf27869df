import { semanticCompaction } from "keelson/patterns";
import { type Stage, stage, withModel } from "../item.ts";

export default (parameters: { compactAt: number; compactTo: number }): Stage =>
  withModel(
    stage(
      semanticCompaction("long-study", {
        ...parameters,
        instructions: "Study the request, and say what matters.",
      }),
      ({ text }) => text,
      ({ output }) => output,
    ),
  );
