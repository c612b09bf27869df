import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { AgentPart } from "../core/plan.ts";
import type { Builder } from "./builder.ts";
import { compile } from "./compile.ts";
import { Drafter } from "./drafts.ts";
import type { Effect } from "./effect.ts";
import { type Given, inputDraft } from "./node-drafter.ts";
import type { WorkflowOptions } from "./options.ts";
import { orchestration, type PlanTools } from "./orchestration.ts";
import { asWorkflow, type FlowDraft, type NodeDraft, type OfScope, type Workflow } from "./program.ts";
import type { Schema } from "./schema.ts";
import { type Budget, Settings } from "./settings.ts";

interface Heading extends Omit<FlowDraft, "nodes"> {
  output?: Schema;
}

/** The builder without its types. Each one links to the one before, so a prefix can be shared. */
export class Chain {
  readonly #heading: Heading;
  readonly #node: NodeDraft;
  readonly #before?: Chain;

  constructor(heading: Heading, node: NodeDraft, before?: Chain) {
    this.#heading = heading;
    this.#node = node;
    this.#before = before;
  }

  step(name: string, run: OfScope, options?: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.step(run));
  }

  route(name: string, choose: OfScope, branches: object, options?: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.route(choose, branches));
  }

  child(name: string, child: Workflow, options?: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.child(child));
  }

  parallel(name: string, branches: object, options?: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.parallel(branches));
  }

  map(name: string, items: OfScope, each: unknown, options?: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.map(items, each));
  }

  loop(name: string, start: OfScope, body: unknown, options: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.loop(start, body));
  }

  orchestrate(name: string, plan: OfScope, tools: PlanTools, options?: Given): Chain {
    return this.#add(name, options, () => orchestration(this.#heading.name, name, plan, tools, options));
  }

  resolve(name: string, options: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.resolve());
  }

  validate(name: string, options: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.validate());
  }

  review(name: string, options: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.review());
  }

  effect(name: string, action: Effect<unknown>, options: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.effect(action));
  }

  sleep(name: string, until: unknown): Chain {
    return this.wait(name, { until }, { for: "all" });
  }

  wait(name: string, things: object, options?: Given): Chain {
    return this.#add(name, options, (drafter) => drafter.wait(things));
  }

  open(): Chain {
    return this;
  }

  done(run: OfScope, options?: Given): Workflow {
    const { output, ...heading } = this.#heading;
    const nodes = [new Drafter(heading.name, "done", options).done(run, output)];
    for (let link: Chain | undefined = this; link; link = link.#before) nodes.push(link.#node);
    return asWorkflow(compile({ ...heading, nodes: nodes.reverse() }));
  }

  #add(name: string, options: Given | undefined, draft: (drafter: Drafter) => NodeDraft): Chain {
    const drafter = new Drafter(this.#heading.name, name, options);
    if (name === "input" || name === "done") drafter.refuse("that name belongs to the workflow itself.");
    return new Chain(this.#heading, draft(drafter), this);
  }
}

/** Starts a workflow whose input is checked by a schema. */
export function workflow<Input extends Schema, Output extends Schema | undefined = undefined>(
  name: string,
  options: WorkflowOptions<Input, Output> & { input: Input },
): Builder<StandardSchemaV1.InferInput<Input>, Output, { input: StandardSchemaV1.InferOutput<Input> }>;
/** Starts a workflow whose input is not checked. Give its type as in `workflow<Order>("ship")`. */
export function workflow<Input = never, Output extends Schema | undefined = undefined>(
  name: string,
  options?: WorkflowOptions<undefined, Output>,
): Builder<[Input] extends [never] ? unknown : Input, Output, { input: Input }>;
export function workflow(
  name: string,
  options: WorkflowOptions<Schema | undefined, Schema | undefined> = {},
): unknown {
  const settings = new Settings(`The workflow "${String(name)}"`);
  settings.only(options, ["input", "output", "budget", "pattern", "version"]);
  const heading = {
    name: settings.name(name, "its name"),
    budget: settings.budget(options.budget),
    output: settings.schema(options.output, "output"),
    version: versionOf(options.version, settings),
    pattern: options.pattern === undefined ? undefined : settings.name(options.pattern, "its pattern"),
  };
  return new Chain(heading, inputDraft(settings.schema(options.input, "input")));
}

/** Starts one of the workflows that an agent is made of. */
export function agentPart<Input>(
  agent: AgentPart,
  name: string,
  { budget, pattern }: { budget?: Budget; pattern?: string } = {},
): Builder<Input, undefined, { input: Input }> {
  const settings = new Settings(`The workflow "${String(name)}"`);
  const heading = {
    name: settings.name(name, "its name"),
    budget: settings.budget(budget),
    pattern: pattern === undefined ? undefined : settings.name(pattern, "its pattern"),
    agent,
  };
  return new Chain(heading, inputDraft()) as never;
}

function versionOf(version: unknown, settings: Settings): string | undefined {
  if (version === undefined) return undefined;
  if (!["string", "number"].includes(typeof version) || !/^[\w.+-]{1,64}$/.test(String(version)))
    settings.refuse("its version must be a number, or up to 64 letters, digits and the marks . + - _.");
  return String(version);
}
