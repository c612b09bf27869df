import { z } from "zod";
import { type Attempts, type Budget, type Duration, Settings, type Workflow, workflow } from "../../index.ts";
import { instructionsOf } from "../instructions.ts";
import { isModel, type Judge, judgement } from "../judgement.ts";
import { byLabel, labelled } from "../labels.ts";
import { type Critic, type Critique, critic, type Rubric, refusal, type Submission } from "./critique.ts";
import { merged, scoreOf, verdictsIn } from "./panel.ts";

/** One kind of output, and who judges it. */
export interface ReflectionDomain<Task = unknown, Draft = unknown> {
  /** What belongs here, for a model that classifies. */
  about?: string;
  /** The runtime's model unless set. */
  critic?: Critic<Task, Draft>;
  rubric?: Rubric;
  threshold?: number;
}

export interface ReflectionRoutingOptions<Task, Draft> extends Pick<Attempts, "retry" | "timeout"> {
  domains: Readonly<Record<string, ReflectionDomain<Task, Draft>>>;
  /** Names the domain of a draft, or all of them if it has several. The runtime's model unless set. */
  classify?: Judge<Submission<Task, Draft>, string | readonly string[] | undefined>;
  /** The domain that takes what belongs to no other. Without it, such a draft does not pass. */
  fallback?: string;
  /** A critic that has not answered by then has not passed the draft. */
  within?: Duration;
  budget?: Budget;
}

type Routed = Submission & { domain: string };

/** Sends each draft to the critics of its domains, all of which must pass it. It is itself a critic. */
export function reflectionRouting<Task = unknown, Draft = unknown>(
  name: string,
  given: ReflectionRoutingOptions<Task, Draft>,
): Workflow<Submission<Task, Draft>, Critique<Draft>> {
  const settings = new Settings(`The Reflection Routing "${String(name)}"`);
  settings.only(given, ["domains", "classify", "fallback", "within", "retry", "timeout", "budget"]);
  const options = given as ReflectionRoutingOptions<unknown, unknown>;
  const { classify, fallback, within, retry, timeout, budget } = options;
  const domains = labelled(settings, options.domains, "domains");
  const labels = domains.map(([label]) => label);
  if (fallback !== undefined && !labels.includes(fallback))
    settings.refuse(`fallback must be one of the domains: ${labels.join(", ")}.`);

  const critics = byLabel(domains, (domain, label) => {
    settings.only(domain, ["about", "critic", "rubric", "threshold"], `the settings of "${label}"`);
    return critic(label, {
      by: domain.critic,
      rubric: domain.rubric,
      threshold: domain.threshold,
      retry,
      timeout,
    });
  });
  const classifier = judgement("classifier", classify, {
    instructions: instructionsOf(
      "List every one of these domains that the draft belongs to, or none:",
      domains.map(([label, { about = label }]) => `- ${label}: ${about}`).join("\n"),
    ),
    output: isModel(classify)
      ? z.array(z.enum(labels))
      : z.union([z.string(), z.array(z.string())]).optional(),
    stream: false,
    retry,
    timeout,
  });
  const routed = workflow<Routed>("routed")
    .route("critique", ({ input }) => input.domain, critics, {
      input: ({ input: { task, draft } }) => ({ task, draft }),
    })
    .done(({ critique }) => critique, { evidence: "caller" });

  return workflow<Submission>(name, { pattern: "reflection-routing", budget })
    .child("classified", classifier)
    .step("domains", ({ classified }) => {
      const named = [classified ?? []].flat();
      const known = named.map((domain) => (labels.includes(domain) ? domain : fallback));
      return [...new Set(named.length > 0 ? known : [fallback])];
    })
    .map(
      "critics",
      ({ input, domains }) =>
        domains.includes(undefined) ? [] : domains.map((domain) => ({ ...input, domain }) as Routed),
      routed,
      { join: "partial", within },
    )
    .done(
      ({ classified, domains, critics }): Critique => {
        if (domains.includes(undefined))
          return refusal(
            `No critic covers all of its domains: ${[classified ?? []].flat().join(", ") || "it has none"}.`,
          );
        const verdicts = verdictsIn(critics, domains as string[]);
        const passed = Object.values(verdicts).every((verdict) => verdict.passed);
        return merged(verdicts, passed, scoreOf(verdicts, domains.length));
      },
      { evidence: "caller" },
    ) as Workflow<Submission, Critique<Draft>>;
}
