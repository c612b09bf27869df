import type { Event } from "../../core/events.ts";
import type { Outcome } from "../../core/inputs.ts";
import { type Flow, known, type PlanNode, positionOf, subjectOf } from "../../core/plan.ts";
import { flowOf, nodeOf, parentOf, type Scope, type State } from "../../core/state.ts";
import type { Cast } from "./cast.ts";
import type { Breach } from "./options.ts";
import type { Conduct, Place } from "./take.ts";

// What no guarantee forbids, and hardly anyone means. Each can be allowed by name.
export const SUSPICIONS = [
  "check-skipped",
  "join-hides-missing",
  "lands-twice",
  "code-trips",
  "reaches-outside",
  "never-finishes",
];

/** What the engine says when code meets a value that it did not expect. */
const TRIPS = /^Cannot (read|set|destructure|assign|add|convert|use)|is not (a function|iterable|defined)/;

function isGuard(node: PlanNode | undefined): boolean {
  return node?.kind === "validate" || node?.kind === "review";
}

interface Doubt extends Breach {
  /** The value concerned has been acted on. */
  used?: boolean;
}

/** What is known of one scope. */
interface Notes {
  flow: Flow;
  at: number;
  route?: string;
  /** By node: the guards that were got round, and the joins that lack a branch. */
  doubts: Map<string, Doubt>;
  /** The nodes that each node read. */
  sources: Map<string, Set<string>>;
}

/** Watches one path for things that look wrong. */
export class Suspicions {
  readonly #cast: Cast;
  readonly #scopes = new Map<string, Notes>();
  readonly #certain: Breach[] = [];
  readonly #doubts = new Set<Doubt>();
  readonly #blanks = new Set<string>();

  constructor(cast: Cast) {
    this.#cast = cast;
  }

  see(event: Event): void {
    if (event.type === "run.started" || event.type === "scope.opened") {
      const flow = known(this.#cast.plan.flows[event.type === "scope.opened" ? event.flow : 0], "a flow");
      if (!flow.agent && !flow.inline)
        this.#scopes.set(event.scope, { flow, at: 0, doubts: new Map(), sources: new Map() });
    }
    const notes = this.#scopes.get(event.scope);
    if (!notes) return;
    const { flow, doubts } = notes;
    const node = known(flow.nodes[notes.at], "a node");
    const skip = (guard: PlanNode, how: string): void => {
      const message = `"${subjectOf(guard)}" was used without passing "${guard.name}": ${how}.`;
      doubts.set(guard.name, {
        rule: "check-skipped",
        node: `${event.scope}/${guard.name}`.slice(1),
        message,
      });
    };
    if (event.type === "node.routed") {
      notes.route = event.label;
      if (node.kind === "validate" && /^on (error|timeout)$/.test(event.label))
        skip(node, `the check gave no verdict, and its route "${event.label}" went on`);
    } else if (event.type === "node.entered") {
      const to = positionOf(flow, event.node);
      for (const guard of flow.nodes.slice(notes.at + 1, to).filter(isGuard))
        skip(guard, `"${node.name}" took the route "${notes.route}" to "${event.node}"`);
      notes.at = to;
    } else if (event.type === "scope.rewound") {
      notes.at = positionOf(flow, event.to);
      for (const { name } of flow.nodes.slice(notes.at)) {
        this.#doubts.delete(doubts.get(name) as Doubt);
        doubts.delete(name);
      }
    } else if (event.type === "effect.sending" && node.kind === "effect") {
      this.#use(notes, this.#sourcesOf(notes, node.of));
    }
  }

  /** Takes note of what an attempt did, before its outcome is given to the run. */
  attempted(state: State, scope: Scope, place: Place, conduct: Conduct, outcome?: Outcome): void {
    const { plan } = this.#cast;
    for (const breach of conduct.breaches) this.#certain.push({ ...breach, node: place.node });
    for (const blank of conduct.blanks) this.#blanks.add(blank);
    const owner = (flowOf(plan, scope).inline && parentOf(state, scope)) || scope;
    const notes = this.#scopes.get(owner.id);
    if (notes) this.#noteReads(notes, owner, owner === scope ? notes.at : (scope.opener?.node ?? 0), conduct);
    const trip = this.#tripIn(nodeOf(plan, scope), place, outcome);
    if (trip === undefined || conduct.breaches.length > 0) return;
    if (this.#cast.lacksInput && conduct.read.has("input")) {
      const message =
        "It reads the input, and nothing says what that looks like. Give one, in inputs or with --input.";
      this.#certain.push({ rule: "code-trips", node: place.node, message });
      return;
    }
    const blanks = [...this.#blanks].join(", ");
    const hint = blanks && ` It may only lack a stand-in: there is none for ${blanks}.`;
    this.#certain.push({ rule: "code-trips", node: place.node, message: trip + hint });
  }

  /** What was seen in code that ran after its path had moved on. */
  add(breach: Breach): void {
    this.#certain.push(breach);
  }

  /** `acted` says that the run ended done, or changed the world. */
  found(acted: boolean): Breach[] {
    const doubts = [...this.#doubts].filter(({ used }) => acted && used);
    return [...this.#certain, ...doubts.map(({ rule, node, message }) => ({ rule, node, message }))];
  }

  #tripIn(node: PlanNode, { role }: Place, outcome?: Outcome): string | undefined {
    if (outcome?.kind === "succeeded" && role === "choose" && node.kind === "route") {
      const { label } = outcome.result;
      if (!node.branches.some((branch) => branch.label === label))
        return `It chose ${JSON.stringify(label)}, which is not one of its branches.`;
    }
    if (outcome?.kind !== "failed") return undefined;
    const { name, code, message } = outcome.fault;
    if (code === "unstorable" || (code === "invalid_option" && role === "check")) return message;
    return /^(Type|Reference)Error$/.test(name) && TRIPS.test(message) ? `${name}: ${message}.` : undefined;
  }

  #noteReads(notes: Notes, scope: Scope, reader: number, { read, heeded }: Conduct): void {
    const { flow, doubts, sources } = notes;
    const node = known(flow.nodes[reader], "a reader");
    sources.set(node.name, new Set([...(sources.get(node.name) ?? []), ...read]));
    for (const name of read) {
      const source = flow.nodes[positionOf(flow, name)];
      if (source?.kind === "effect") {
        const names = [name, `${flow.name}/${name}`];
        if (!this.#cast.standInsFor(names) && !this.#cast.isReal(names))
          this.#blanks.add(`the receipt of "${name}"`);
      }
      if (source && "join" in source && !doubts.has(name)) this.#noteJoin(notes, scope, name);
    }
    if (!isGuard(node) && node.kind !== "route") this.#use(notes, read);
    // A guard or a resolving step that is given the whole join answers for it.
    for (const name of [...heeded, subjectOf(node) ?? ""]) {
      const doubt = doubts.get(name);
      if (doubt?.rule !== "join-hides-missing") continue;
      this.#doubts.delete(doubt);
      doubts.set(name, { ...doubt, rule: "" });
    }
  }

  #noteJoin({ flow, doubts }: Notes, scope: Scope, name: string): void {
    const ref = scope.values[positionOf(flow, name)];
    if (!ref || !("join" in ref)) return;
    const { endings, labels, opened, unfinished } = ref.join;
    // The losers of a quorum were not needed. It is a branch that went wrong that must not vanish.
    const branch = Array.from({ length: opened }, (_, index) => endings[index]).findIndex((ending) =>
      ending ? ending.status !== "done" && ending.fault.code !== "skipped" : unfinished === "timed_out",
    );
    if (branch < 0) return;
    const label = labels?.[branch] ?? branch;
    const message = `Its results were used with the branch "${label}" missing, and no node read its missing, complete or branches.`;
    const doubt = { rule: "join-hides-missing", node: `${scope.id}/${name}`.slice(1), message, used: true };
    doubts.set(name, doubt);
    this.#doubts.add(doubt);
  }

  #use({ flow, doubts }: Notes, names: ReadonlySet<string>): void {
    for (const [guard, doubt] of doubts) {
      const node = flow.nodes[positionOf(flow, guard)];
      if (!node || !isGuard(node) || !names.has(subjectOf(node) ?? "")) continue;
      doubt.used = true;
      this.#doubts.add(doubt);
    }
  }

  /** A node, and all that its value was made from. */
  #sourcesOf({ sources }: Notes, name: string): Set<string> {
    const all = new Set([name]);
    for (const each of all) for (const source of sources.get(each) ?? []) all.add(source);
    return all;
  }
}
