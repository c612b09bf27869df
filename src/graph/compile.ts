import { checkFlow } from "../core/check.ts";
import { KeelsonError } from "../core/error.ts";
import { type Flow, flowsOf, known } from "../core/plan.ts";
import type { Definition, FlowDraft, NodeCode } from "./program.ts";

const MAX_NESTING = 64;

/** A signal is checked when it is sent, before it is known which wait will take it. */
function assertOneSchemaEach(workflow: string, flows: Flow[], code: NodeCode[][]): void {
  const schemas = new Map<string, unknown>();
  for (const [flow, { nodes }] of flows.entries()) {
    for (const [index, node] of nodes.entries()) {
      for (const name of node.kind === "wait" ? node.signals : []) {
        const own = code[flow]?.[index]?.signals ?? {};
        const schema = Object.hasOwn(own, name) ? own[name] : undefined;
        if (!schemas.has(name)) schemas.set(name, schema);
        if (schemas.get(name) === schema) continue;
        const message = `In the workflow "${workflow}", two waits give the signal "${name}" different schemas. Share one, or use two names.`;
        throw new KeelsonError("invalid_workflow", message);
      }
    }
  }
}

/** Lays a workflow and all that it uses out as one plan, and refuses it if any check fails. */
export function compile(draft: FlowDraft): Definition {
  const flows: Flow[] = [];
  const code: NodeCode[][] = [];
  const depths: number[] = [];
  const places = new Map<FlowDraft, number>();

  const place = (next: FlowDraft): number => {
    const placed = places.get(next);
    if (placed !== undefined) return placed;
    const flow: Flow = {
      name: next.name,
      version: next.version,
      nodes: [],
      budget: next.budget,
      inline: next.inline,
      agent: next.agent,
      pattern: next.pattern,
    };
    const index = flows.push(flow) - 1;
    places.set(next, index);
    code.push(next.nodes.map((node) => node.code));
    flow.nodes = next.nodes.map((node) => node.compile(place));
    depths[index] = flow.nodes
      .flatMap(flowsOf)
      .reduce((most, inner) => Math.max(most, (depths[inner] ?? 0) + 1), 0);
    return index;
  };
  place(draft);
  if ((depths[0] ?? 0) > MAX_NESTING) {
    throw new KeelsonError(
      "invalid_workflow",
      `The workflow "${draft.name}" nests more than ${MAX_NESTING} deep.`,
    );
  }

  assertOneSchemaEach(draft.name, flows, code);

  // The round trip leaves exactly what a worker would read back from the database.
  const plan: Definition["plan"] = JSON.parse(JSON.stringify({ flows }));
  const problems = checkFlow(plan, known(plan.flows[0], "a root flow"));
  if (problems.length > 0) {
    const lines = problems.map(({ message, path }) => `  ${message}${path ? `\n    path: ${path}` : ""}`);
    throw new KeelsonError(
      "invalid_workflow",
      `The workflow "${draft.name}" is refused:\n${lines.join("\n")}`,
      {
        details: { problems },
      },
    );
  }
  return { draft, plan, code };
}
