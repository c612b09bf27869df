import { narrower } from "../core/envelope.ts";
import { type Edge, edgesOf } from "../core/paths.ts";
import {
  type Flow,
  known,
  type Limits,
  type Plan,
  type PlanNode,
  positionOf,
  routesOf,
} from "../core/plan.ts";
import {
  allOf,
  type Cost,
  capped,
  costOf,
  mappedBy,
  paidFor,
  repeated,
  withinCalls,
  worstOf,
} from "./cost.ts";

/** The look-ups that one send in doubt is given. */
const LOOKUPS = 3;
const SENDS = "sends of ";

/** The most of something in one run. It is Infinity if `maps` leave it unbounded, or it needs an unknown price. */
export interface Figure {
  most: number;
  maps: readonly string[];
}

/** The most that one run can use, unless a worker is lost or a person asks for more. */
export interface WorstCase {
  /** Of steps, checks, sends, model calls and tools. An agent's choice of the tool for a call is not one. */
  attempts: Figure;
  /** These four are what agents and `generate` can use. */
  modelCalls: Figure;
  toolCalls: Figure;
  tokens: Figure;
  usd: Figure;
  /** With each budget used in full, which is all that shows of what steps reserve for themselves. */
  withBudgets: { calls: Figure; tokens: Figure; usd: Figure };
  /** By the effect's name, as `node` or `workflow/node`. */
  sends: Record<string, Figure>;
  /** Where there is a budget that a person may raise. */
  raisable: string[];
}

/** The dollars that a call of this size can cost, if that is known. */
export type CallPrice = (promptTokens: number, outputTokens: number) => number | undefined;

function within(cost: Cost, { calls, tokens, microUsd }: Limits = {}): Cost {
  let held = calls === undefined ? cost : withinCalls(cost, calls);
  const usd = microUsd === undefined ? undefined : microUsd / 1e6;
  for (const [measure, limit] of Object.entries({ calls, tokens, usd })) {
    if (limit === undefined) continue;
    held = new Map([...capped(held, measure, limit), ...costOf({ [`budgeted ${measure}`]: limit })]);
  }
  return held;
}

class Reckoning {
  readonly raisable = new Set<string>();
  readonly #plan: Plan;
  readonly #price: CallPrice;
  readonly #flows = new Map<number, Cost>();

  constructor(plan: Plan, price: CallPrice) {
    this.#plan = plan;
    this.#price = price;
  }

  flow(index: number): Cost {
    const flow = known(this.#plan.flows[index], "a flow");
    if (flow.budget?.waits) this.raisable.add(flow.name);
    const cost =
      this.#flows.get(index) ??
      within(flow.agent?.part === "call" ? this.#toolCall(flow) : this.#walk(flow), flow.budget);
    this.#flows.set(index, cost);
    return cost;
  }

  /**
   * A node is returned to only from nodes that cannot be reached without it. So any walk is one way
   * forward, plus one round for each return that is taken, and no allowance is ever refunded.
   */
  #walk(flow: Flow): Cost {
    const edges = edgesOf(flow);
    const stays = flow.nodes.map((node) => allOf([this.#own(flow, node), this.#beneath(flow, node)]));
    const crossing = ({ from, label, writes }: Pick<Edge, "from" | "label" | "writes">): Cost => {
      const node = known(flow.nodes[from], "a node");
      // A router that jumps opens none of its branches.
      const jumps = node.kind === "route" && !writes && !label?.startsWith("on ");
      return jumps ? this.#own(flow, node) : known(stays[from], "a node's cost");
    };
    const arrivals = (start: number, end: number): Map<number, Cost> => {
      const reached = new Map<number, Cost>([[start, new Map()]]);
      for (let from = start; from < end; from++) {
        const before = reached.get(from);
        for (const edge of edges[from] ?? []) {
          if (!before || edge.to <= from) continue;
          reached.set(edge.to, worstOf([reached.get(edge.to) ?? new Map(), allOf([before, crossing(edge)])]));
        }
      }
      return reached;
    };
    const forward = [...arrivals(0, flow.nodes.length)].map(([at, before]) =>
      allOf([before, known(stays[at], "a node's cost")]),
    );
    const rounds = flow.nodes.flatMap((node, from) =>
      routesOf(node).flatMap(({ label, target }) => {
        if (!("to" in target)) return [];
        const to = positionOf(flow, target.to);
        const before = to <= from && arrivals(to, from).get(from);
        return before
          ? repeated(allOf([before, crossing({ from, label, writes: false })]), target.max ?? 0)
          : [];
      }),
    );
    return allOf([worstOf(forward), ...rounds]);
  }

  /** One stay at a node, without the flows that it opens. Each of its tasks has the node's retries. */
  #own(flow: Flow, node: PlanNode): Cost {
    const tries = node.retry?.attempts ?? 1;
    const tasks = (count: number): Cost => costOf({ attempts: count * tries });
    switch (node.kind) {
      case "input":
        return tasks(node.checked && flow !== this.#plan.flows[0] ? 1 : 0);
      case "done":
        return tasks(node.evidence === "own" ? 2 : 1);
      case "effect":
        return allOf([
          tasks(node.looksUp ? 2 + LOOKUPS : 2),
          costOf({ [SENDS + this.#name(flow, node)]: tries }),
        ]);
      case "loop":
        return tasks(1 + node.max);
      case "wait":
        return tasks(node.computes ? 1 : 0);
      case "child":
      case "parallel":
      case "map":
      case "orchestrate":
        return tasks(node.prepares ? 1 : 0);
      default: {
        if (flow.agent?.part !== "turn") return tasks(1);
        const { promptTokens, outputTokens } = flow.agent;
        const tokens = promptTokens + outputTokens;
        const usd = this.#price(promptTokens, outputTokens) ?? Infinity;
        const budgeted = { "budgeted calls": 1, "budgeted tokens": tokens, "budgeted usd": usd };
        return allOf([
          tasks(1),
          repeated(paidFor(costOf({ modelCalls: 1, tokens, usd, ...budgeted })), tries),
        ]);
      }
    }
  }

  /** The children of one stay, and the one handler or undo that may follow them. */
  #beneath(flow: Flow, node: PlanNode): Cost {
    const handlers = Object.values(node.on ?? {}).flatMap((to) => ("flow" in to ? this.flow(to.flow) : []));
    if (node.undo !== undefined) handlers.push(this.flow(node.undo));
    return allOf([this.#children(flow, node), worstOf(handlers)]);
  }

  #children(flow: Flow, node: PlanNode): Cost {
    const budget = "budget" in node ? node.budget : undefined;
    if (budget?.waits) this.raisable.add(this.#name(flow, node));
    const child = (index: number): Cost =>
      within(this.flow(index), narrower(budget, this.#plan.flows[index]?.budget));
    switch (node.kind) {
      case "child":
        return child(node.flow);
      case "loop":
        return repeated(child(node.flow), node.max);
      case "route":
        return worstOf(node.branches.flatMap(({ target }) => ("flow" in target ? child(target.flow) : [])));
      case "parallel":
        return allOf(node.branches.map((branch) => child(branch.flow)));
      case "orchestrate":
        return repeated(
          worstOf(node.tools.map((tool) => within(this.flow(tool.flow), tool.budget))),
          node.max,
        );
      case "map":
        // A reply spends at least one token on each call that it asks for.
        return flow.agent?.part === "turn"
          ? repeated(child(node.flow), flow.agent.outputTokens)
          : mappedBy(this.#name(flow, node), child(node.flow));
      default:
        return new Map();
    }
  }

  /** An agent reserves a call before it runs any tool. One with no tools only ever refuses. */
  #toolCall({ nodes }: Flow): Cost {
    const tools = nodes
      .flatMap(routesOf)
      .flatMap(({ target }) =>
        "flow" in target && !this.#plan.flows[target.flow]?.inline ? target.flow : [],
      );
    if (tools.length === 0) return new Map();
    const worst = worstOf(tools.map((tool) => this.flow(tool)));
    return paidFor(allOf([costOf({ toolCalls: 1, "budgeted calls": 1 }), worst]));
  }

  #name(flow: Flow, node: PlanNode): string {
    return flow === this.#plan.flows[0] ? node.name : `${flow.name}/${node.name}`;
  }
}

/** Bounds what one run of a sound plan can use. It reads the plan alone, and runs nothing. */
export function worstCaseOf(plan: Plan, price: CallPrice = () => undefined): WorstCase {
  const reckoning = new Reckoning(plan, price);
  const cost = reckoning.flow(0);
  const figure = (measure: string): Figure => {
    const { most = 0, maps = [] } = cost.get(measure) ?? {};
    return { most, maps };
  };
  const effects = [...cost.keys()].filter((measure) => measure.startsWith(SENDS));
  return {
    attempts: figure("attempts"),
    modelCalls: figure("modelCalls"),
    toolCalls: figure("toolCalls"),
    tokens: figure("tokens"),
    usd: figure("usd"),
    withBudgets: {
      calls: figure("budgeted calls"),
      tokens: figure("budgeted tokens"),
      usd: figure("budgeted usd"),
    },
    sends: Object.fromEntries(effects.map((measure) => [measure.slice(SENDS.length), figure(measure)])),
    raisable: [...reckoning.raisable],
  };
}
