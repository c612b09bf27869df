import { createHash } from "node:crypto";
import {
  type Host,
  type Invariants,
  KeelsonError,
  type ListFilter,
  type RunSummary,
  type Span,
  SpanFold,
  type Violation,
} from "../../../index.ts";
import type { Redactor } from "./redaction.ts";

/** A span that is fit to show: it has values only if they were asked for, and all its text is redacted. */
export interface ObservedSpan extends Omit<Span, "input" | "output"> {
  input?: unknown;
  output?: unknown;
}

export interface Lens {
  redact: Redactor;
  values: boolean;
  invariants?: Readonly<Record<string, Invariants>>;
}

/** What one journal says. */
export interface Reading {
  spans: ObservedSpan[];
  violations: (Violation & { run: string })[];
  seal: string;
}

const PAGE = 200;

export async function* runsIn(
  host: Host,
  { limit = Infinity, ...filter }: ListFilter,
): AsyncGenerator<RunSummary> {
  for (let left = limit, before = filter.before; left > 0; left -= PAGE) {
    const page = await host.list({ ...filter, before, limit: Math.min(left, PAGE) });
    yield* page;
    if (page.length < PAGE) return;
    before = page.at(-1)?.id;
  }
}

/** The number of events so far, and a hash of them. It says whether it ever was an earlier seal. */
class Seal {
  readonly #hash = createHash("sha256");
  readonly #earlier?: string;
  #events = 0;
  holds: boolean;

  constructor(earlier?: string) {
    if (earlier !== undefined && !/^\d+:[0-9a-f]{64}$/.test(earlier))
      throw new KeelsonError("invalid_option", "The seal must be that of an earlier report, unchanged.");
    this.#earlier = earlier;
    this.holds = earlier === undefined || earlier === this.toString();
  }

  add(event: unknown): void {
    this.#hash.update(`${JSON.stringify(event)}\n`);
    this.#events++;
    if (this.#earlier?.startsWith(`${this.#events}:`)) this.holds = this.#earlier === this.toString();
  }

  toString(): string {
    return `${this.#events}:${this.#hash.copy().digest("hex")}`;
  }
}

async function shown(host: Host, run: string, whole: Span, lens: Lens): Promise<ObservedSpan> {
  const { input, output, ...rest } = whole;
  const span: ObservedSpan = rest;
  const { text, value } = lens.redact;
  if (span.error) span.error = { ...span.error, message: text(span.error.message) };
  if (span.review) {
    const { by, note } = span.review;
    span.review = { ...span.review, by: by && text(by), note: note && text(note) };
  }
  if (lens.values && input) span.input = value(await host.value(run, input));
  if (lens.values && output) span.output = value(await host.value(run, output));
  return span;
}

/** Reads a journal as far as it is sound. Damage is reported, never thrown. */
export async function read(host: Host, run: RunSummary, lens: Lens, earlierSeal?: string): Promise<Reading> {
  const seal = new Seal(earlierSeal);
  const own = Object.hasOwn(lens.invariants ?? {}, run.workflow)
    ? lens.invariants?.[run.workflow]
    : undefined;
  const { violations } = await host.verify(run.id, own);
  const damaged = violations.some(({ invariant }) =>
    /^(hash-chain|journal-readable|values-kept)$/.test(invariant),
  );
  const whole: Span[] = [];
  try {
    const fold = new SpanFold(await host.plan(run.id));
    for await (const event of host.trace(run.id)) {
      seal.add(event);
      whole.push(...fold.see(event).started);
    }
  } catch (error) {
    if (!damaged) throw error;
  }
  if (!seal.holds) {
    const message = "The journal no longer begins with the events that were sealed.";
    violations.push({ invariant: "seal", guarantee: "durable", message, node: "", seq: 0 });
  }
  const spans: ObservedSpan[] = [];
  for (const span of whole)
    spans.push(await shown(host, run.id, span, { ...lens, values: lens.values && !damaged }));
  return {
    spans,
    violations: violations.map((each) => ({ ...each, run: run.id, message: lens.redact.text(each.message) })),
    seal: seal.toString(),
  };
}
