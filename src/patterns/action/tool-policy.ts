import type { Context, Duration, McpServer, Settings, ToolFacts, ToolSet } from "../../index.ts";
import { rankByKeywords } from "../keywords.ts";

/** How one tool, or all those of one MCP server, may be chosen and used. */
export interface ToolPolicy<Input = never> {
  /** It may change the world with no person's approval. Without this, or a `review` of its own, each call is reviewed. */
  unattended?: boolean;
  /** True puts it on the shortlist, false rules it out, and nothing leaves it to the search. */
  when?: (input: Input) => boolean | undefined;
  /** More words by which the search finds it. */
  keywords?: readonly string[];
  /** The most calls for one request. */
  maxCalls?: number;
  /** The most calls in any such span, over all runs of the tenant. */
  quota?: { calls: number; per: Duration };
}

/** Each call in a span is remembered. */
const MAX_QUOTA = 10_000;

/** The policies of some tools: which are shortlisted, which calls are allowed, and which need a person. */
export class ToolPolicies<Input> {
  /** With a review on each that is not known to be safe. */
  readonly tools: ToolSet;
  readonly #space: string;
  readonly #policies: Map<string, ToolPolicy<Input>>;
  readonly #settings: Settings;

  constructor(
    name: string,
    tools: ToolSet<never>,
    policies: Record<string, ToolPolicy<Input>>,
    settings: Settings,
  ) {
    this.#space = `tool-dispatch/${name}`;
    this.#settings = settings;
    settings.only(policies, Object.keys(tools), "the tools that policies may name");
    this.#policies = new Map(Object.entries(policies));
    for (const [key, policy] of this.#policies) this.#check(key, policy);
    this.tools = Object.fromEntries(
      Object.entries(tools).map(([key, tool]) => [key, this.#guarded(key, tool)]),
    );
  }

  /** The tools that rules name, and then the best that each query finds, leaving out what is ruled out. */
  shortlist(
    tools: readonly ToolFacts[],
    input: Input,
    queries: readonly string[],
    size: number,
  ): ToolFacts[] {
    const verdicts = new Map(tools.map(({ key }) => [key, this.#verdict(key, input)]));
    const open = tools.filter(({ key }) => verdicts.get(key) === undefined);
    const textOf = ({ name, key, description }: ToolFacts): string =>
      [name, name, description, ...(this.#policies.get(key)?.keywords ?? [])].join(" ");
    const found = queries.flatMap((query) => rankByKeywords(query, open, textOf).slice(0, size));
    const named = tools.filter(({ key }) => verdicts.get(key));
    return [...new Set([...named, ...found, ...(open.length <= size ? open : [])])];
  }

  /** Takes a call from a tool's quotas, or says why it cannot. `made` counts its calls for this request so far. */
  async admit(key: string, made: number, context: Context): Promise<string | undefined> {
    const { maxCalls = Infinity, quota } = this.#policies.get(key) ?? {};
    if (made >= maxCalls) return `"${key}" has used its ${maxCalls} for this request. The call was not run.`;
    if (!quota) return undefined;
    const now = context.now();
    const spanMs = this.#settings.duration(quota.per, "per") as number;
    const { granted } = await context.memory<{ times: number[]; granted: boolean }>(this.#space).update(
      key,
      (present) => {
        const times = (present?.times ?? []).filter((time) => time > now - spanMs);
        return times.length < quota.calls
          ? { times: [...times, now], granted: true }
          : { times, granted: false };
      },
      { expires: spanMs },
    );
    return granted
      ? undefined
      : `"${key}" has used its quota of ${quota.calls} in ${quota.per}. The call was not run.`;
  }

  #verdict(key: string, input: Input): boolean | undefined {
    const verdict = this.#policies.get(key)?.when?.(input);
    // A promise of false would otherwise count as true.
    if (verdict === undefined || typeof verdict === "boolean") return verdict;
    return this.#settings.refuse(`the when of "${key}" must give true, false or undefined, and no promise.`);
  }

  #check(key: string, policy: ToolPolicy<Input>): void {
    const settings: Settings = this.#settings;
    settings.only(policy, ["unattended", "when", "keywords", "maxCalls", "quota"], `the policy of "${key}"`);
    const { when, keywords = [], maxCalls = 0, quota } = policy;
    if (when !== undefined) settings.function(when, `the when of "${key}"`);
    if (!Array.isArray(keywords)) settings.refuse(`the keywords of "${key}" must be a list.`);
    settings.count(maxCalls, `the maxCalls of "${key}"`, 0);
    if (quota === undefined) return;
    settings.only(quota, ["calls", "per"], `the quota of "${key}"`);
    if (settings.count(quota.calls, `the quota of "${key}"`) > MAX_QUOTA)
      settings.refuse(`the quota of "${key}" may be at most ${MAX_QUOTA} calls. Use a shorter span.`);
    if (!settings.duration(quota.per, `the quota of "${key}"`))
      settings.refuse(`the quota of "${key}" needs per, a duration above zero.`);
  }

  #guarded(key: string, tool: object): ToolSet[string] {
    const { kind, review, needsApproval, execute, workflow } = Object(tool);
    const given = tool as ToolSet[string];
    if (kind === "read" || (review ?? needsApproval) || this.#policies.get(key)?.unattended === true)
      return given;
    if (execute || workflow) return { ...given, review: true } as ToolSet[string];
    const { options } = Object(tool) as Partial<McpServer>;
    if (options && !options.review)
      this.#settings.refuse(
        `the MCP server "${key}" needs a review, or a policy that says it is unattended.`,
      );
    return given;
  }
}
