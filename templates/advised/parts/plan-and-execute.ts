import { planTool } from "keelson";
import { planAndExecute } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";
import { lookUp, topicOf } from "../tools.ts";

const { execute, ...described } = lookUp;

export default (parameters: { maxPlans: number; maxSteps: number }): Stage =>
  stage(
    planAndExecute("planning", {
      ...parameters,
      tools: { look_up: planTool({ ...described, run: execute }) },
      // Leave this out, and the runtime's model plans.
      planner: ({ task }) => ({ steps: [{ id: "guide", tool: "look_up", input: { topic: topicOf(task) } }] }),
    }),
    ({ text }) => text,
    ({ outputs }) => Object.values(outputs).join("\n"),
  );
