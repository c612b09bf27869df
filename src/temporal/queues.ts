/** The task queue that only one process polls. */
export function homeQueueOf(queue: string, worker: string): string {
  return `${queue}/worker/${worker}`;
}

/** The name by which Temporal knows a process. */
export function identityOf(worker: string): string {
  return `keelson ${worker}`;
}

/** The process that an identity or a task queue of its own belongs to. */
export function workerOf(name: string | null | undefined): string | undefined {
  return /^(?:keelson |[^/]+\/worker\/)(.+)$/.exec(name ?? "")?.[1];
}
