import { KeelsonError } from "../core/error.ts";
import { Unstorable } from "./encode.ts";

/** A shorter secret would match ordinary text. */
const MIN_LENGTH = 6;

/** The credentials given to a runtime, and the means to keep them out of everything that it stores. */
export class Secrets {
  readonly #values = new Map<string, string>();
  /** Each way in which a secret commonly appears in text, longest first. */
  readonly #forms: { form: string; name: string }[] = [];

  constructor(secrets: Readonly<Record<string, string | undefined>> = {}) {
    for (const [name, value] of Object.entries(secrets)) this.add(name, value);
  }

  add(name: string, value: string | undefined): void {
    if (value === undefined || value === "" || this.#values.get(name) === value) return;
    if (typeof value !== "string" || value.length < MIN_LENGTH) {
      throw new KeelsonError(
        "invalid_option",
        `The secret "${name}" must be text of at least ${MIN_LENGTH} characters.`,
      );
    }
    this.#values.set(name, value);
    const bytes = Buffer.from(value);
    const escaped = JSON.stringify(value).slice(1, -1);
    const base64 = bytes.toString("base64").replace(/=+$/, "");
    for (const form of new Set([
      value,
      escaped,
      base64,
      encodeURIComponent(value),
      bytes.toString("latin1"),
    ])) {
      this.#forms.push({ form, name });
    }
    this.#forms.sort((a, b) => b.form.length - a.form.length);
  }

  /** The length of the longest form; 0 when there are no secrets. */
  get longest(): number {
    return this.#forms[0]?.form.length ?? 0;
  }

  get(name: string): string {
    const value = this.#values.get(name);
    if (value !== undefined) return value;
    throw new KeelsonError(
      "invalid_option",
      `There is no secret "${name}". Pass it in createRuntime({ secrets }).`,
    );
  }

  /** For what must be kept whatever it holds: errors, receipts, notes and tool output. */
  readonly redact = (text: string): string =>
    this.#forms.reduce((rest, { form, name }) => rest.replaceAll(form, () => `[secret ${name}]`), text);

  /** For text in which offsets must stay as they are. */
  readonly mask = (text: string): string =>
    this.#forms.reduce((rest, { form }) => rest.replaceAll(form, "*".repeat(form.length)), text);

  /** For values that later nodes will use, where a silent change would do harm. */
  readonly refuse = (text: string): string => {
    const found = this.#forms.find(({ form }) => text.includes(form));
    if (found)
      throw new Unstorable(
        `it holds the secret "${found.name}". Read it with context.secret() where it is used.`,
      );
    return text;
  };
}
