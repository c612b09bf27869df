import { KeelsonError } from "../../core/error.ts";
import type { Flow, Plan, PlanNode } from "../../core/plan.ts";
import type { Ref } from "../../core/ref.ts";
import { flowOf, nodeOf, parentOf, type Scope, type State } from "../../core/state.ts";
import type { Program } from "../../graph/program.ts";
import { Secrets } from "../../values/secrets.ts";
import { type Blob, Vault } from "../../values/vault.ts";
import { type Literals, literalsOf } from "./literals.ts";
import type { ExploreOptions } from "./options.ts";
import { plumbingOf } from "./plumbing.ts";

export const RUN = "run_explored";

class StandInSecrets extends Secrets {
  override get(name: string): string {
    return `stand-in-for-${name}`;
  }
}

/** The names by which options may speak of a node. A part of an agent goes by the name of its tool or agent. */
function namesOf(plan: Plan, flow: Flow, node: PlanNode): string[] {
  if (flow.inline) return node.kind === "done" ? [flow.name] : [];
  const part = flow.agent?.part;
  if (node.kind === "wait") return node.signals;
  if (!part) {
    const named = node.kind === "step" || node.kind === "effect" || node.kind === "done";
    return named ? [`${flow.name}/${node.name}`, ...(flow === plan.flows[0] ? [node.name] : [])] : [];
  }
  if (part === "loop")
    return node.kind === "done" ? [`${flow.name}/done`] : node.kind === "loop" ? [flow.name] : [];
  return (part === "read" && node.kind === "step") || node.kind === "effect" ? [flow.name] : [];
}

/** What all the paths of one exploration share: the code, the options and the stored values. */
export class Cast {
  readonly plan: Plan;
  readonly code: Program["code"];
  readonly options: ExploreOptions;
  readonly literals: Literals;
  readonly plumbing: Set<number>;
  readonly vault: Vault;
  readonly whole = new WeakSet<Ref>();
  readonly notes = new Set<string>();
  /** Some code of the user's own has looked at whether there is a model. */
  asksForModel = false;
  /** No input was given, and none could be made. */
  lacksInput = false;
  readonly #numbers = new Map<string, number>();
  readonly #numbered = new WeakMap<object, number>();
  readonly #blobs = new Map<string, Uint8Array>();

  constructor(program: Program, options: ExploreOptions) {
    const { plan, code } = program;
    this.plan = plan;
    this.code = code;
    this.plumbing = plumbingOf(plan);
    this.options = options;
    this.literals = literalsOf(program, options);
    this.vault = new Vault(async (hash) => this.#blobs.get(hash), new StandInSecrets());
    const names = new Set(
      plan.flows
        .filter(({ inline }, index) => !(inline && this.plumbing.has(index)))
        .flatMap((flow) => flow.nodes.flatMap((node) => namesOf(plan, flow, node))),
    );
    for (const allowed of options.allow ?? []) {
      const [, node] = /:(?:.*\/)?([^.:]+)[^/]*$/.exec(allowed) ?? [];
      if (node !== undefined && !plan.flows.some(({ nodes }) => nodes.some(({ name }) => name === node)))
        throw new KeelsonError(
          "invalid_option",
          `explore: "${allowed}" cannot be allowed, since no node is named "${node}".`,
        );
    }
    for (const name of [...Object.keys(options.standIns ?? {}), ...(options.real ?? [])]) {
      if (names.has(name)) continue;
      const short = [...names].filter((each) => !each.startsWith(`${plan.flows[0]?.name}/`));
      throw new KeelsonError(
        "invalid_option",
        `explore: there is no step, branch, effect, signal, tool or agent named "${name}". There are: ${short.join(", ")}.`,
      );
    }
  }

  /** A number that is the same for equal JSON, and short where that is long. */
  readonly numberOf = (part: object | null | undefined): number => {
    if (!part) return 0;
    let number = this.#numbered.get(part);
    if (number === undefined) {
      const text = JSON.stringify(part);
      number = this.#numbers.get(text) ?? this.#numbers.size + 1;
      this.#numbers.set(text, number);
      this.#numbered.set(part, number);
    }
    return number;
  };

  keep(blobs: readonly Blob[]): void {
    for (const { hash, bytes } of blobs) this.#blobs.set(hash, bytes);
  }

  async blob(hash: string): Promise<Uint8Array> {
    return this.#blobs.get(hash) ?? this.vault.blob(hash);
  }

  /** The names of the node that a scope is at. A model's reply goes by its agent's. */
  namesAt(state: State, scope: Scope): string[] {
    const flow = flowOf(this.plan, scope);
    const parent = parentOf(state, scope);
    if (flow.agent?.part === "turn" && parent) return this.namesAt(state, parent);
    return namesOf(this.plan, flow, nodeOf(this.plan, scope));
  }

  standInsFor(names: readonly string[]): readonly unknown[] | undefined {
    const { standIns = {} } = this.options;
    const name = names.find((each) => Object.hasOwn(standIns, each));
    return name === undefined ? undefined : standIns[name];
  }

  isReal(names: readonly string[]): boolean {
    return names.some((name) => this.options.real?.includes(name));
  }
}
