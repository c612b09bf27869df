import { KeelsonError } from "../../core/error.ts";
import { compile } from "../../graph/compile.ts";
import type { Context } from "../../graph/context.ts";
import { Drafter } from "../../graph/drafts.ts";
import type { Effect } from "../../graph/effect.ts";
import type { Given } from "../../graph/node-drafter.ts";
import { goto, quorum } from "../../graph/options.ts";
import { asWorkflow, definitionOf, type Workflow } from "../../graph/program.ts";
import type { Schema } from "../../graph/schema.ts";
import type { Budget } from "../../graph/settings.ts";
import { signal } from "../../graph/waits.ts";
import { type Chain, workflow } from "../../graph/workflow.ts";
import type { Random } from "../random.ts";
import type { Outside, Payload } from "./outside.ts";
import { randomSteps } from "./steps.ts";

const ANYTHING: Schema = { "~standard": { version: 1, vendor: "keelson", validate: (value) => ({ value }) } };
const MAX_DEPTH = 2;

/** Makes random workflows with the real builder, out of every kind of node, route and setting. */
export class Plans {
  readonly #random: Random;
  readonly #outside: Outside;
  #names = 0;

  constructor(random: Random, outside: Outside) {
    this.#random = random;
    this.#outside = outside;
  }

  next(): Workflow<unknown> {
    const made = this.#workflow(0);
    if (this.#random.chance(0.15)) this.#tamper(made);
    return made;
  }

  /** Another version of a workflow, with one more step somewhere. */
  edited(made: Workflow): Workflow<unknown> {
    const { draft } = definitionOf(made);
    const added = new Drafter(draft.name, "added", {}).step(() => 0);
    const nodes = draft.nodes.toSpliced(this.#random.between(1, draft.nodes.length - 1), 0, added);
    return asWorkflow(compile({ ...draft, nodes })) as unknown as Workflow<unknown>;
  }

  /** Spoils a plan behind the checker's back, since the checks at run time must hold without it. */
  #tamper(made: Workflow): void {
    for (const { nodes } of definitionOf(made).plan.flows) {
      const [first, second] = nodes
        .filter((node) => node.kind === "effect")
        .filter(({ requires }) => requires.length > 0);
      if (first && second) Object.assign(second, { of: first.of, requires: first.requires });
      else if (first) first.of = "input";
    }
  }

  #workflow(depth: number): Workflow<unknown> {
    const random = this.#random;
    for (;;) {
      try {
        let chain = workflow(this.#name("flow"), {
          budget: this.#maybe(0.25, () => this.#budget(2)),
        }) as unknown as Chain;
        const earlier: string[] = [];
        for (let blocks = random.between(1, depth === 0 ? 3 : 1); blocks > 0; blocks--) {
          const name = this.#name("n");
          chain = this.#block(chain, name, earlier, depth);
          earlier.push(name);
        }
        return chain.done(() => "output", {
          evidence: this.#code(() => random.chance(0.95)),
          final: random.chance(0.15),
        }) as Workflow<unknown>;
      } catch (error) {
        // A random route may well skip a guard or cross an effect.
        if (!(error instanceof KeelsonError) || !error.details?.problems) throw error;
      }
    }
  }

  #block(chain: Chain, name: string, earlier: string[], depth: number): Chain {
    const random = this.#random;
    const routes = this.#routes([...earlier, name]);
    const parent = { ...routes, budget: this.#maybe(0.3, () => this.#budget(1)) };
    const body = (): unknown =>
      depth < MAX_DEPTH && random.chance(0.35) ? this.#workflow(depth + 1) : this.#code(() => this.#value());
    const fan = (): Given => ({
      ...parent,
      join: random.pick(["all", "partial", quorum(1), quorum(2)] as const),
      losers: random.pick(["cancel", "keep"] as const),
      within: this.#maybe(0.3, () => random.between(50, 900)),
      concurrency: this.#maybe(0.4, () => random.between(1, 2)),
    });
    switch (
      random.pick([
        "step",
        "route",
        "parallel",
        "map",
        "loop",
        "child",
        "wait",
        "plan",
        "effect",
        "effect",
        "effect",
      ])
    ) {
      case "route": {
        const branches = {
          a: body(),
          b: goto(random.pick([...earlier, name]), { max: random.between(0, 2) }),
          c: goto("done"),
        };
        return chain.route(
          name,
          this.#code(() => random.pick(["a", "a", "a", "b", "b", "c", "none"])),
          branches,
          parent,
        );
      }
      case "parallel":
        return chain.parallel(
          name,
          { a: body(), b: body(), ...this.#maybe(0.4, () => ({ c: body() })) },
          fan(),
        );
      case "map":
        return chain.map(
          name,
          () => Array(random.between(0, random.chance(0.01) ? 40 : 3)).fill(0),
          body(),
          fan(),
        );
      case "loop":
        return chain.loop(name, () => 0, body(), {
          ...parent,
          until: () => random.chance(0.6),
          max: random.between(1, 3),
        });
      case "child":
        if (depth < MAX_DEPTH)
          return chain.child(name, this.#workflow(depth + 1), { ...parent, undo: this.#undo(depth) });
        return chain.step(
          name,
          this.#code(() => this.#value()),
          routes,
        );
      case "wait": {
        const timer = random.pick([random.between(0, 800), () => random.between(0, 800), 5500]);
        const things = {
          ...this.#maybe(0.7, () => ({ go: signal() })),
          ...this.#maybe(0.3, () => ({ stop: signal() })),
        };
        return chain.wait(name, "go" in things && random.chance(0.5) ? things : { ...things, timer }, {
          for: random.pick(["first", "all"] as const),
          within: this.#maybe(0.3, () => random.between(50, 900)),
          onTimeout: routes.onTimeout,
        });
      }
      case "plan": {
        const tools = {
          read: {
            run: body() as object,
            undo: this.#undo(depth),
            budget: this.#maybe(0.3, () => this.#budget(1)),
          },
          check: { check: this.#code(() => random.chance(0.9)) },
          write: { effect: this.#effect(), undo: this.#undo(depth), requires: ["check"] },
        };
        const options = { ...parent, concurrency: random.between(1, 3), maxSteps: 5 };
        return chain.orchestrate(name, () => randomSteps(random), tools, options);
      }
      case "effect":
        return this.#guardedEffect(chain, name, { ...routes, undo: this.#undo(depth) });
      default:
        return chain.step(
          name,
          this.#code(() => this.#value()),
          { ...routes, undo: this.#undo(depth) },
        );
    }
  }

  #guardedEffect(start: Chain, of: string, routes: Given): Chain {
    const random = this.#random;
    let chain = start.step(of, (): Payload => this.payload());
    const requires: string[] = [];
    for (const kind of random.pick([
      [],
      ["validate"],
      ["review"],
      ["validate", "review"],
      ["review", "validate"],
    ])) {
      const name = this.#name(kind);
      requires.push(name);
      chain =
        kind === "validate"
          ? chain.validate(name, {
              of,
              check: this.#code(() => random.chance(0.75)),
              rework: { to: of, max: random.between(0, 2) },
            })
          : chain.review(name, {
              of,
              edit: this.#maybe(0.6, () => ANYTHING),
              expires: this.#maybe(0.3, () => random.between(100, 1500)),
              onDeny: random.pick(["end", "pause", goto(of, { max: 1 })] as const),
            });
    }
    return chain.effect(this.#name("effect"), this.#effect(), {
      ...routes,
      of,
      requires,
      sendWithin: this.#maybe(0.3, () => 200),
    });
  }

  #effect(): Effect<unknown> {
    const random = this.#random;
    return this.#outside.effect({
      idempotent: random.chance(0.3),
      resource: this.#maybe(0.3, () => random.pick(["left", "right"])),
      looksUp: random.chance(0.5),
    });
  }

  #undo(depth: number): object | undefined {
    const random = this.#random;
    return this.#maybe(0.4, () =>
      depth < MAX_DEPTH && random.chance(0.15) ? this.#workflow(MAX_DEPTH) : this.#effect(),
    );
  }

  payload(): Payload {
    return { amount: this.#random.between(1, 1000), bytes: new Uint8Array(2) };
  }

  #routes(targets: string[]): Given {
    const random = this.#random;
    const handler = (): Given["onError"] =>
      random.pick([
        this.#code(() => "handled"),
        this.#code(() => "handled"),
        goto("done"),
        goto(random.pick(targets), { max: 1 }),
      ]);
    return {
      retry: this.#maybe(0.6, () => ({
        attempts: random.between(1, 3),
        delay: random.chance(0.02) ? 5500 : random.between(1, 200),
      })),
      timeout: this.#maybe(0.3, () => random.between(50, 600)),
      onError: this.#maybe(0.35, handler),
      onTimeout: this.#maybe(0.1, handler),
      onExhausted: this.#maybe(0.2, handler),
    };
  }

  #budget(scale: number): Budget {
    const random = this.#random;
    return {
      tokens: this.#maybe(0.8, () => random.between(10, 50) * scale),
      time: this.#maybe(0.25, () => random.between(200, 1500) * scale),
      whenExhausted: this.#maybe(0.3, () => "wait" as const),
    };
  }

  /** User code of any signature: the context always comes last. */
  #code<T>(answer: () => T): (...given: unknown[]) => Promise<T> {
    return async (...given) => {
      await this.#outside.work(given.at(-1) as Context);
      return answer();
    };
  }

  #value(): unknown {
    const number = this.#random.between(0, 99);
    return number < 6 ? { text: String(number).repeat(number * 1000) } : number;
  }

  #maybe<T>(probability: number, make: () => T): T | undefined {
    return this.#random.chance(probability) ? make() : undefined;
  }

  #name(prefix: string): string {
    return `${prefix}${++this.#names}`;
  }
}
