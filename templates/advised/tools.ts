import { readFileSync } from "node:fs";
import { z } from "zod";

/** A tool that only reads. One that changes the world is an effect, and belongs behind the gates. */
export const lookUp = {
  description: "Reads the guide to a topic.",
  input: z.object({ topic: z.enum(["leaks", "rent"]) }),
  execute: ({ topic }: { topic: string }): string => readFileSync(`knowledge/${topic}.md`, "utf8"),
};

export const topicOf = (text: string): string => (/rent/i.test(text) ? "rent" : "leaks");
