import { KeelsonError } from "../../core/error.ts";
import type { Services } from "../../graph/context.ts";
import type { Workflow } from "../../graph/program.ts";
import { Settings } from "../../graph/settings.ts";
import { assertInvariants } from "../../graph/vocabulary.ts";
import { Catalog } from "../../runtime/catalog.ts";
import { decode } from "../../values/decode.ts";
import { digestOf } from "../../values/digest.ts";
import { Random } from "../random.ts";
import { Cast } from "./cast.ts";
import { coverageOf, landmarksOf } from "./coverage.ts";
import { withFence } from "./fence.ts";
import { candidatesOf, samplerOf } from "./inputs.ts";
import type { Counterexample, Exploration, ExploreOptions } from "./options.ts";
import { Search } from "./search.ts";
import { SUSPICIONS } from "./suspicions.ts";
import { type Start, Walker } from "./walker.ts";

const LISTS = ["inputs", "real", "allow", "values", "writable"] as const;
const FUNCTIONS = ["services", "fetch", "check", "remember"] as const;
const OTHERS = ["invariants", "standIns", "madeInputs", "bound", "samples", "seed", "time", "only"];
// Taken now, since a test may put a fake clock in its place.
const { hrtime } = process;

interface Limits {
  bound: number;
  samples: number;
  seed: number;
  timeMs: number;
}

function limitsOf(options: ExploreOptions): Limits {
  const settings = new Settings("explore", "invalid_option");
  settings.only(options, [...LISTS, ...FUNCTIONS, ...OTHERS]);
  for (const name of LISTS)
    if (!Array.isArray(options[name] ?? [])) settings.refuse(`${name} must be a list.`);
  for (const name of FUNCTIONS) if (options[name] !== undefined) settings.function(options[name], name);
  for (const [name, list] of Object.entries(options.standIns ?? {})) {
    if (!Array.isArray(list) || list.length === 0)
      settings.refuse(`the stand-ins of "${name}" must be a list of what it may give, the usual one first.`);
  }
  for (const allowed of options.allow ?? []) {
    if (!SUSPICIONS.includes(String(allowed).replace(/:.*/s, "")))
      settings.refuse(`"${allowed}" cannot be allowed. These can: ${SUSPICIONS.join(", ")}.`);
  }
  const { only } = options;
  const fits = ({ at, what }: Counterexample["surprises"][number]): boolean =>
    typeof at === "string" && typeof what === "string";
  if (
    only !== undefined &&
    !(Array.isArray(only?.surprises) && "input" in only && only.surprises.map(Object).every(fits))
  )
    settings.refuse("that is not a counterexample. One has an input, a model and surprises.");
  assertInvariants(options.invariants ?? {});
  if (options.madeInputs !== undefined) settings.count(options.madeInputs, "madeInputs", 0);
  return {
    bound: settings.count(options.bound ?? 2, "bound", 0),
    samples: settings.count(options.samples ?? 50, "samples", 0),
    seed: settings.count(options.seed ?? 1, "seed", 0),
    timeMs: settings.duration(options.time ?? "2m", "time") ?? 0,
  };
}

function refuseInput(problem: string): never {
  throw new KeelsonError("invalid_input", `explore: ${problem}`);
}

async function replay(
  cast: Cast,
  walker: Walker,
  { workflow, input, model, surprises }: Counterexample,
): Promise<void> {
  const name = cast.plan.flows[0]?.name;
  if (workflow !== name)
    refuseInput(`that is a counterexample of "${workflow}", and this workflow is "${name}".`);
  const start = await walker.admit(decode(input), false);
  if (typeof start === "string")
    refuseInput(`the counterexample cannot be taken, since its input is now refused: ${start}`);
  const walk = await walker.walk({ ...start, model: model !== false }, surprises);
  for (const { at, what } of surprises) {
    if (!walk.surprises.some((fired) => fired.at === at))
      cast.notes.add(`The path no longer comes to "${what}" at ${at.split(" ")[0]}.`);
  }
}

/** Walks the usual path of every input, and says how many there were. */
async function tryInputs(
  cast: Cast,
  walker: Walker,
  search: Search,
  hasTime: () => boolean,
): Promise<Exploration["inputs"]> {
  const { inputs: given = [] } = cast.options;
  const schema = cast.code[0]?.[0]?.schema;
  const described = await samplerOf(schema, cast.literals);
  cast.lacksInput = given.length === 0 && !described;
  if (cast.lacksInput && schema)
    refuseInput(
      "the input's schema gives no JSON Schema, so no input can be made from it. Give one, in inputs or with --input.",
    );
  if (cast.lacksInput)
    cast.notes.add("It ran with no input. If it takes one, give it in inputs or with --input.");
  const counts = { tried: 0, refused: 0 };
  const seen = new Set<string>();
  const starts: [Start, boolean][] = [];
  let refusal: string | undefined;
  for (const { value, kind } of candidatesOf(given, described, cast.literals, cast.options.madeInputs)) {
    const digest = digestOf(value, { name: "input" });
    if (seen.has(digest) || (starts.length > 0 && !hasTime())) continue;
    seen.add(digest);
    counts.tried++;
    const start = await walker.admit(value, kind === "bad");
    if (typeof start !== "string") {
      starts.push([start, kind === "given"]);
      await search.begin(start, kind === "given");
    } else if (kind === "given") {
      refuseInput(`input ${given.indexOf(value) + 1} is not valid: ${start}`);
    } else {
      counts.refused++;
      refusal ??= start;
    }
  }
  if (starts.length === 0)
    refuseInput(
      `no input made from the schema is valid (${refusal}). Give one that is, in inputs or with --input.`,
    );
  for (const [start, isGiven] of cast.asksForModel ? starts : [])
    if (hasTime()) await search.begin({ ...start, model: false }, isGiven);
  return counts;
}

/**
 * Runs a workflow down every path within a bound, and some past it. Its steps, routers and validators are real;
 * models, tools, effects and people are not, and nothing reaches the network. It reports what it finds, and throws
 * only for wrong options.
 */
export async function explore<Input, Output, Fakes extends Services = Services>(
  workflow: Workflow<Input, Output>,
  given: ExploreOptions<NoInfer<Input>, NoInfer<Output>, Fakes> = {},
): Promise<Exploration> {
  const options = given as unknown as ExploreOptions;
  const { bound, samples, seed, timeMs } = limitsOf(options);
  const served = new Catalog().add(workflow);
  const cast = new Cast(served, options);
  const walker = new Walker(cast);
  const end = hrtime.bigint() + BigInt(timeMs) * 1_000_000n;
  let timely = true;
  const hasTime = (): boolean => {
    timely &&= hrtime.bigint() < end;
    return timely;
  };
  const search = new Search(walker, landmarksOf(cast.plan), hasTime);
  let inputs = { tried: 1, refused: 0 };
  await walker.seed();
  await withFence(async () => {
    if (options.only) return replay(cast, walker, options.only);
    inputs = await tryInputs(cast, walker, search, hasTime);
    if (timely) await search.exhaust(bound);
    await search.sample(samples, bound, new Random(seed));
  }).finally(() => walker.close());
  const coverage = coverageOf(cast.plan, walker.marks);
  if (coverage.edges.missed.length > 0 && !options.only)
    cast.notes.add(
      "To reach more, give inputs or standIns that lead there, or the values that the code compares with.",
    );
  if (!timely) cast.notes.add("Its time ran out. Give it more, or a lower bound.");
  return {
    workflow: served.name,
    findings: [...walker.findings.values()],
    exhaustive: search.finished === bound,
    exhaustiveTo: search.finished,
    bound,
    paths: walker.paths,
    sampled: search.sampled,
    seed,
    inputs,
    endings: walker.endings,
    coverage,
    notes: [...cast.notes],
  };
}
