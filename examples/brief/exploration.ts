import { join } from "node:path";
import type { ExploreOptions } from "keelson/testing";
import type { Writing } from "./agents.ts";
import type { Request } from "./request.ts";

const honest: Writing = {
  answer: "The amendment asks for 60 days.",
  quotations: [{ file: "amendment.md", quote: "The tenant must give 60 days of notice to end the lease." }],
  contradictions: [],
};

/** What `keelson explore` starts from. It makes the writer's invented quotations itself. */
export const exploration: ExploreOptions<Request> = {
  inputs: [
    {
      question: "How much notice must the tenant give to end the lease?",
      folder: join(import.meta.dirname, "sample"),
      publishTo: "https://example.invalid/briefs",
    },
  ],
  standIns: { writer: [honest] },
};
