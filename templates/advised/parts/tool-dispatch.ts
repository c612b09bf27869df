import { tool } from "keelson";
import { toolDispatch } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";
import { lookUp, topicOf } from "../tools.ts";

export default (parameters: { maxCalls: number }): Stage =>
  stage(
    toolDispatch<string>("tools", {
      ...parameters,
      tools: { look_up: tool({ ...lookUp, kind: "read" }) },
      // Leave this out, and the runtime's model chooses.
      choose: ({ input }) => [{ tool: "look_up", input: { topic: topicOf(input) } }],
    }),
    ({ text }) => text,
    ({ calls }) => calls.map(({ shown }) => shown).join("\n"),
  );
