import { z } from "zod";

/** What a SKILL.md says. */
export interface SkillFile {
  name: string;
  description: string;
  /** The author's label, if there is one. */
  version?: string;
  triggers: readonly string[];
  /** The Markdown below the front matter. */
  instructions: string;
}

/** A skill cannot be used. Its message is the reason that a person is shown. */
export class UnusableSkill extends Error {}

const MOST_FRONT_CHARACTERS = 65_536;
const TEXT = z.string("must be a text").trim();
const NEEDED = z.string("must be given, as a text").trim().min(1, "must not be empty");
const OWN = {
  version: TEXT.optional(),
  // The convention allows only text under `metadata`, so a list may come with commas.
  triggers: z
    .union(
      [z.string().transform((text) => text.split(/[,\n]/)), z.array(z.string())],
      "must be a list of phrases",
    )
    .transform((phrases) => phrases.map((phrase) => phrase.trim()).filter(Boolean))
    .optional(),
};
const FRONT = z.object(
  {
    name: NEEDED.max(64, "may have at most 64 characters"),
    description: NEEDED,
    ...OWN,
    metadata: z.preprocess(
      (given) => given || undefined,
      z.object(OWN, "must hold keys and values").optional(),
    ),
  },
  "must hold keys and values",
);

async function frontMatterOf(yaml: string, firstLine: number): Promise<unknown> {
  if (yaml.length > MOST_FRONT_CHARACTERS)
    throw new UnusableSkill(`its front matter has more than ${MOST_FRONT_CHARACTERS} characters`);
  const { parseDocument } = await import("yaml");
  // Every scalar stays text, so that version 1.10 is not 1.1.
  const document = parseDocument(yaml, { schema: "failsafe", logLevel: "error", prettyErrors: false });
  const [error] = document.errors;
  if (error) {
    const line = firstLine + yaml.slice(0, error.pos[0]).split("\n").length - 1;
    const remedy = error.code === "BLOCK_AS_IMPLICIT_KEY" ? '; put quotes round a value that holds ": "' : "";
    throw new UnusableSkill(`line ${line} is not YAML (${error.message})${remedy}`);
  }
  try {
    return document.toJS();
  } catch (cause) {
    throw new UnusableSkill(`its front matter is not YAML (${(cause as Error).message})`);
  }
}

/** Reads the text of a SKILL.md. Keys that other programs use are passed over. */
export async function parseSkillFile(text: string): Promise<SkillFile> {
  const lines = text.split("\n").map((line) => line.trimEnd());
  const open = lines.findIndex((line) => line !== "");
  const close = lines.indexOf("---", open + 1);
  if (lines[open] !== "---" || close === -1)
    throw new UnusableSkill('it must begin with a name and a description between two lines of "---"');
  const front = FRONT.safeParse(await frontMatterOf(lines.slice(open + 1, close).join("\n"), open + 2));
  if (!front.success) {
    const faults = front.error.issues.map(
      ({ path, message }) => `${path.join(".") || "front matter"} ${message}`,
    );
    throw new UnusableSkill(`its ${faults.join(", and its ")}`);
  }
  const instructions = lines
    .slice(close + 1)
    .join("\n")
    .trim();
  if (!instructions) throw new UnusableSkill("it has no instructions below its front matter");
  const {
    name,
    description,
    metadata,
    version = metadata?.version,
    triggers = metadata?.triggers,
  } = front.data;
  return { name, description, ...(version && { version }), triggers: triggers ?? [], instructions };
}
