import { iterativeHypothesisTesting } from "keelson/patterns";
import { type Stage, stage } from "../item.ts";

export default (parameters: { maxProbes: number }): Stage =>
  stage(
    iterativeHypothesisTesting<string, boolean>("diagnosis", {
      ...parameters,
      // Leave out `propose` and `assess`, and the runtime's model does both.
      propose: () => [
        { id: "plumbing", statement: "A pipe has failed.", prior: 0.6 },
        { id: "roof", statement: "The roof lets rain in.", prior: 0.4 },
      ],
      probes: {
        fixtures: { tests: ["plumbing"], run: ({ task }) => /sink|pipe|bath/i.test(task) },
        weather: { tests: ["roof"], run: ({ task }) => /rain|ceiling/i.test(task) },
      },
      assess: ({ observation: { target, value } }) => ({
        findings: [
          { hypothesis: target, effect: value ? "supports" : "refutes", reason: "By the request's words." },
        ],
      }),
      otherwise: "return",
    }),
    ({ text }) => text,
    ({ status, winner }) => winner?.statement ?? status,
  );
