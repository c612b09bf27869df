import { handoffChain } from "keelson/patterns";
import { z } from "zod";
import { isUrgent, type Stage, stage } from "../item.ts";

export default (): Stage =>
  stage(
    handoffChain("specialists", {
      facts: { text: z.string(), urgent: z.boolean(), team: z.string() },
      given: ["text"],
      // A stage with `instructions` and no `by` goes to the runtime's model.
      stages: {
        intake: { needs: ["text"], supplies: ["urgent"], by: ({ text }) => ({ urgent: isUrgent(text) }) },
        dispatch: {
          needs: ["urgent"],
          supplies: ["team"],
          by: ({ urgent }) => ({ team: urgent ? "on call" : "office" }),
        },
      },
    }),
    ({ text }) => ({ text }),
    ({ facts }) => `for the ${facts.team} team`,
  );
