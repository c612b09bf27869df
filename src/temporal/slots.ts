import type { CustomSlotSupplier, SlotInfo, SlotPermit, WorkerTuner } from "@temporalio/worker";

/** The SDK's own default. */
const WORKFLOW_TASKS = 40;

class Slots implements CustomSlotSupplier<SlotInfo> {
  readonly type = "custom";
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  async reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    signal.throwIfAborted();
    return (
      this.tryReserveSlot() ??
      new Promise((resolve, reject) => {
        const grant = (): void => resolve({});
        this.#waiting.add(grant);
        signal.addEventListener("abort", () => this.#waiting.delete(grant) && reject(signal.reason));
      })
    );
  }

  tryReserveSlot(): SlotPermit | null {
    if (this.#free === 0) return null;
    this.#free--;
    return {};
  }

  markSlotUsed(): void {}

  releaseSlot(): void {
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
    else this.#free++;
  }
}

/**
 * Each poll must first get its slot from the event loop. The SDK's own slots are given on a native thread, where a
 * process that has stalled goes on taking tasks, and so loses the very attempts that are meant to replace its own.
 */
export function slotsFromEventLoop(): WorkerTuner {
  const unused = { type: "fixed-size", numSlots: 1 } as const;
  return {
    workflowTaskSlotSupplier: new Slots(WORKFLOW_TASKS),
    // An errand that finds no free slot in its own process would count as lost.
    activityTaskSlotSupplier: new Slots(Infinity),
    localActivityTaskSlotSupplier: unused,
    nexusTaskSlotSupplier: unused,
  };
}
