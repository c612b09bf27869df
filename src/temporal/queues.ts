import { bareShape } from "../runtime/catalog.ts";

/** The task queue that every worker with code of this shape polls. */
export function codeQueueOf(queue: string, shape: string): string {
  return `${queue}/shape/${bareShape(shape)}`;
}

/** The task queue that only one process polls. */
export function homeQueueOf(queue: string, worker: string): string {
  return `${queue}/worker/${worker}`;
}
