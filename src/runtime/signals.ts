import { KeelsonError } from "../core/error.ts";
import type { Plan, PlanNode } from "../core/plan.ts";
import { parse } from "../graph/schema.ts";
import { Settings } from "../graph/settings.ts";
import type { Answered, SignalOptions } from "../ports/host.ts";
import { digestOf } from "../values/digest.ts";
import { splitId } from "../values/run-id.ts";
import { signatureOf } from "./answers.ts";
import type { Catalog } from "./catalog.ts";
import type { Runs } from "./runs.ts";
import { keyOf } from "./starter.ts";

/** The waits that take a signal, by flow and node. */
function waitsFor({ flows }: Plan, name: string): { flow: number; node: number; checked: boolean }[] {
  return flows.flatMap(({ nodes }, flow) =>
    nodes.flatMap((wait, node) =>
      wait.kind === "wait" && wait.signals.includes(name)
        ? { flow, node, checked: wait.checked.includes(name) }
        : [],
    ),
  );
}

/** The flows that a node may open under a label. */
function flowsAt(node: PlanNode | undefined, label: string | undefined): number[] {
  if (node?.kind === "orchestrate") return label === undefined ? [] : node.tools.map(({ flow }) => flow);
  const numbered = /^\d+$/.test(label ?? "") && (node?.kind === "map" || node?.kind === "loop");
  const branch = node && "branches" in node ? node.branches.find((each) => each.label === label) : undefined;
  const target =
    numbered || (node?.kind === "child" && label === undefined)
      ? node
      : (Object(branch).target ?? branch ?? Object(node?.on)[label ?? ""]);
  return [Object(target).flow ?? []].flat();
}

/** The nested run that a path names, which need not have begun. The id of a wait stands for the run around it. */
function addressOf({ flows }: Plan, id: string, path: string): string {
  let within = flows.slice(0, 1);
  const steps = path.split("/").slice(1);
  for (const [index, step] of steps.entries()) {
    const [, name, label] = /^([^@.:]+)(?:@\d+)?(?:[.:](.+))?$/.exec(step) ?? [];
    const node = within.flatMap(({ nodes }) => nodes).find((each) => each.name === name);
    if (node?.kind === "wait" && label === undefined && index === steps.length - 1)
      return path.slice(0, path.lastIndexOf("/"));
    const undos = name === "undo" && /^\d+$/.test(label ?? "");
    const opened = undos
      ? flows.flatMap(({ nodes }) => nodes.flatMap(({ undo }) => undo ?? []))
      : flowsAt(node, label);
    within = opened.flatMap((flow) => flows[flow] ?? []);
    if (within.length === 0)
      throw new KeelsonError(
        "not_found",
        `There is no nested run ${JSON.stringify(id)}, and there never can be.`,
      );
  }
  return path;
}

/** Sends a signal to a run. A value that has a schema is checked here, so a bad one harms no run. */
export async function sendSignal(
  runs: Runs,
  catalog: Catalog,
  id: string,
  name: string,
  value: unknown,
  options: SignalOptions,
): Promise<Answered> {
  const settings = new Settings("signal", "invalid_option");
  settings.only(options, ["key", "by", "note"]);
  const { run, path } = splitId(id);
  const record = await runs.record(run);
  const plan = await runs.currentPlan(record);
  const waits = waitsFor(plan, name);
  if (waits.length === 0) {
    const names = plan.flows.flatMap(({ nodes }) =>
      nodes.flatMap((node) => (node.kind === "wait" ? node.signals : [])),
    );
    const has = [...new Set(names)].join(", ") || "none";
    throw new KeelsonError(
      "not_found",
      `"${record.workflow}" never waits for a signal ${JSON.stringify(name)}. Its signals: ${has}.`,
    );
  }
  const checks = waits.filter(({ checked }) => checked);
  const code = catalog.codeFor(record)?.code;
  if (checks.length > 0 && !code) {
    const message = `The signal "${name}" must be checked by the workflow "${record.workflow}", and the version that ${run} uses is not loaded.`;
    throw new KeelsonError("workflow_missing", message);
  }
  // Definition refuses two schemas for one signal, so any wait's will do.
  const [check] = checks;
  const schema = check && code?.[check.flow]?.[check.node]?.signals?.[name];
  const parsed = await parse(schema, value, "invalid_input", `The signal "${name}"`);
  const { ref, blobs } = runs.vault.pack(parsed, "signal");
  const { secrets } = runs.vault;
  const signal = {
    to: addressOf(plan, id, path),
    name,
    value: ref,
    digest: digestOf(value),
    key: keyOf(options.key, settings, secrets),
  };
  const { refusal, changed } = await runs.amend(
    run,
    [{ type: "signal", ...signal, ...signatureOf(options, secrets) }],
    blobs,
  );
  if (!refusal) return { run, recorded: changed };
  throw new KeelsonError(
    refusal.code === "key_conflict" ? refusal.code : "not_open",
    `${id} took no signal. ${refusal.message}`,
  );
}
