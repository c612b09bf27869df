import { unacceptedEffect } from "../core/check.ts";
import { KeelsonError } from "../core/error.ts";
import { known, type Plan } from "../core/plan.ts";
import { shapeOf } from "../core/shape.ts";
import { definitionOf, isWorkflow, type Program, type Workflow } from "../graph/program.ts";
import { sha256 } from "../values/digest.ts";
import { type Blob, blobOf } from "../values/vault.ts";

/** A workflow that this worker can run. */
export interface Served extends Program {
  name: string;
  /** It ends in the name of its remote host, if any, so that no store leases a run to another host's worker. */
  shape: string;
  planBlob: Blob;
  planStored?: boolean;
}

/** The remote host that orders a run's inputs, if the database does not. */
export function hostOf({ shape }: { shape: string }): string | undefined {
  return shape.split("@")[1];
}

/** A shape without its host. */
export function bareShape(shape: string): string {
  return shape.split("@")[0] ?? shape;
}

/** The workflows that a worker has, by shape: any code of the same shape can carry a run on. */
export class Catalog {
  /** The name of the remote host that its runs are started on. */
  readonly host?: string;
  /** Whether it has more than mailboxes' workflows, whose tasks are admitted and not claimed. */
  hasRuns = false;
  readonly #served = new WeakMap<Workflow, Served>();
  readonly #byShape = new Map<string, Served>();
  readonly #byName = new Map<string, Served>();

  /** The runs that were started here with other code than their shape's usual. */
  readonly #pinned = new Map<string, Served>();

  constructor(host?: string) {
    this.host = host;
  }

  /** As `add`, for the workflows that a runtime is created with. */
  declare(workflow: Workflow): void {
    const served = this.add(workflow);
    if (this.#byShape.get(served.shape) === served) return;
    const message = `Two workflows are named "${served.name}" and have the same shape, so a run could be carried on by either. Give each its own name.`;
    throw new KeelsonError("invalid_workflow", message);
  }

  add(workflow: Workflow, use: "runs" | "tasks" = "runs"): Served {
    if (!isWorkflow(workflow)) {
      throw new KeelsonError(
        "invalid_workflow",
        "That is not a workflow. A workflow ends with .done(output).",
      );
    }
    this.hasRuns ||= use === "runs";
    const met = this.#served.get(workflow);
    if (met) return met;
    const served = serve(workflow, this.host);
    this.#served.set(workflow, served);
    if (!this.#byShape.has(served.shape)) this.#byShape.set(served.shape, served);
    this.#byName.set(served.name, served);
    return served;
  }

  get shapes(): string[] {
    return [...this.#byShape.keys()];
  }

  pin(run: string, served: Served): void {
    if (this.#byShape.get(served.shape) !== served) this.#pinned.set(run, served);
  }

  unpin(run: string): void {
    this.#pinned.delete(run);
  }

  /** Code fits a run on any host, and so can check an answer to it. */
  codeFor({ id, shape }: { id: string; shape: string }): Served | undefined {
    const wanted = shapeOn(this.host, bareShape(shape));
    const pinned = this.#pinned.get(id);
    return pinned?.shape === wanted ? pinned : this.#byShape.get(wanted);
  }

  /** Of several versions, the one that it was given last. */
  named(name: string): Served | undefined {
    return this.#byName.get(name);
  }
}

export function bareShapeOf(plan: Plan): string {
  return sha256(shapeOf(plan)).slice(0, 32);
}

export function shapeOn(host: string | undefined, bare: string): string {
  return host === undefined ? bare : `${bare}@${host}`;
}

function serve(workflow: Workflow, host?: string): Served {
  const { plan, code } = definitionOf(workflow);
  const root = known(plan.flows[0], "a root flow");
  const done = root.nodes.at(-1);
  if (done?.kind === "done" && done.evidence === "caller" && unacceptedEffect(plan, root)) {
    const message = `"${root.name}" changes the world and leaves the acceptance check to its caller, so it cannot run alone. Give it evidence.`;
    throw new KeelsonError("invalid_workflow", message);
  }
  return {
    name: root.name,
    plan,
    code,
    shape: shapeOn(host, bareShapeOf(plan)),
    planBlob: blobOf(JSON.stringify(plan)),
  };
}
