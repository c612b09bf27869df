import { tool } from "keelson";
import { reactLoop } from "keelson/patterns";
import { type Stage, stage, withModel } from "../item.ts";
import { lookUp } from "../tools.ts";

export default (parameters: { maxTurns: number }): Stage =>
  withModel(
    stage(
      reactLoop("agent", {
        ...parameters,
        instructions: "Find out what should be done about the request.",
        tools: { look_up: tool({ ...lookUp, kind: "read" }) },
      }),
      ({ text }) => text,
      ({ output }) => output,
    ),
  );
