import { messageOf } from "../../core/error.ts";
import { type Ref, refOf } from "../../core/ref.ts";
import { readValue } from "../../executor/resolve.ts";
import { issuesIn } from "../../executor/roles.ts";
import { spellIssues } from "../../graph/schema.ts";
import type { RunError } from "../../ports/host.ts";
import { sha256 } from "../../values/digest.ts";
import { Audit } from "../../verify/audit.ts";
import { type Cast, RUN } from "./cast.ts";
import type { Breach } from "./options.ts";
import type { Path } from "./path.ts";

/** A node's path without the numbers that tell visits, passes and items apart. */
export function siteOf(node: string): string {
  return node.replace(/[@.]\d+(?=[/.:]|$)/g, "");
}

async function checked(cast: Cast, { state: { ending }, outside }: Path, input: Ref): Promise<Breach[]> {
  const { check } = cast.options;
  if (!check || !ending) return [];
  const read = (ref: Ref): unknown => readValue(cast.vault, RUN, ref);
  const outcome =
    ending.status === "done" ? { output: read(ending.output) } : { error: read(refOf(ending)) as RunError };
  const result = {
    status: ending.status,
    input: read(input),
    ...outcome,
    landed: outside.landed,
    services: outside.fakes,
  };
  const problem = await Promise.resolve(result)
    .then(check)
    .then((verdict) => spellIssues(issuesIn(verdict ?? true, "The check")))
    .catch((error: unknown) => messageOf(error) || "The check threw.");
  return problem ? [{ rule: "check", node: "", message: problem }] : [];
}

/** All that is wrong on a path: by the built-in invariants, the user's own, suspicion and `check`. */
export async function breachesOn(cast: Cast, path: Path, input: Ref): Promise<Breach[]> {
  const { invariants, allow = [] } = cast.options;
  const audit = new Audit(cast.plan, invariants);
  for (const event of path.events) audit.see(event);
  const violations = await audit.finish({
    whole: cast.whole,
    blob: (hash) => cast.blob(hash),
    read: async (ref) => readValue(cast.vault, RUN, ref),
  });
  const acted = path.state.ending?.status === "done" || path.outside.landed.length > 0;
  const suspected = path.suspicions
    .found(acted)
    .filter(({ rule, node }) => !allow.includes(rule) && !allow.includes(`${rule}:${siteOf(node)}`));
  return [
    ...violations.map(({ invariant: rule, guarantee, node, message }) => ({
      rule,
      guarantee,
      node,
      message,
    })),
    ...suspected,
    ...(await checked(cast, path, input)),
  ];
}

/** Equal for two paths on which the user's nodes had the same values, and the world got the same. */
export function fingerprintOf({ plumbing, numberOf }: Cast, { events, outside }: Path): string {
  const hidden = new Set<string>();
  const facts: string[] = [];
  for (const event of events) {
    if (event.type === "scope.opened" && plumbing.has(event.flow)) hidden.add(event.scope);
    if (event.type === "effect.sending") facts.push(event.scope);
    if (event.type === "effect.confirmed") facts.push(event.scope + event.source);
    if (hidden.has(event.scope)) continue;
    if (event.type === "attempt.succeeded" || event.type === "node.completed")
      facts.push(`${event.scope} ${numberOf(event.value)} ${Object(event).label} ${Object(event).digest}`);
    else if (event.type === "node.entered") facts.push(event.scope + event.node);
    else if (event.type === "scope.ended") facts.push(event.scope + event.ending.status);
  }
  return sha256([...facts.sort(), ...outside.writes.map(({ call, content }) => call + content)].join("\n"));
}
