import type { Event, EventOf } from "../core/events.ts";
import type { Ref } from "../core/ref.ts";
import { type Frame, receiptOf, upFrom } from "./frame.ts";

interface Deed {
  at: string;
  number: number;
  flow: number;
}

/** The finished work that each open scope would have to undo, and the scopes under which an undo has failed. */
export class Deeds {
  readonly #owed = new WeakMap<Frame, Deed[]>();
  readonly #sorted = new WeakSet<Frame>();
  readonly #inputs = new Map<string, Ref>();
  readonly #failedUnder = new WeakMap<Frame, string>();

  /** The deed that a stopped scope must undo next. */
  latest(frame: Frame): Deed | undefined {
    const owed = this.#owed.get(frame);
    if (!this.#sorted.has(frame)) owed?.sort((a, b) => a.number - b.number);
    this.#sorted.add(frame);
    return owed?.at(-1);
  }

  inputOf(at: string): Ref | undefined {
    return this.#inputs.get(at);
  }

  /** The first deed in or beneath a scope whose undo did not end done. */
  failedUnder(frame: Frame): string | undefined {
    return this.#failedUnder.get(frame);
  }

  /** `frame` is as it stood before the event. */
  follow(frame: Frame, event: Event): void {
    const node = frame.stay?.node;
    if (event.type === "attempt.succeeded" && node?.kind === "step") {
      this.#note(frame, frame.values.get(node.given ?? "input"), event.value);
    } else if (event.type === "effect.confirmed" && node?.kind === "effect" && !event.reused) {
      this.#note(frame, frame.values.get(node.of), receiptOf(event, frame.stay?.effect?.intent.digest ?? ""));
    } else if (event.type === "scope.opened" && event.undoes !== undefined) {
      if (this.latest(frame)) this.#owed.get(frame)?.pop();
    } else if (event.type === "scope.ended" && frame.parent) {
      const { ending } = event;
      if (ending.status === "done") this.#handUp(frame, frame.parent, ending.output);
      else if (frame.undoes !== undefined)
        for (const above of upFrom(frame.parent))
          this.#failedUnder.set(above, this.#failedUnder.get(above) ?? frame.undoes);
    }
  }

  migrate(frame: Frame, { pairs }: EventOf<"run.migrated">): void {
    for (const deed of this.#owed.get(frame) ?? [])
      deed.flow = pairs.find(({ from }) => from === deed.flow)?.to ?? -1;
  }

  #handUp(child: Frame, parent: Frame, output: Ref): void {
    const { opener, stay, undoes } = child;
    if (undoes !== undefined) return;
    if (opener?.id === child.id && opener.node.undo !== undefined)
      this.#note(parent, child.values.get("input"), output);
    else if (stay?.node.kind === "done" && !stay.node.final)
      for (const deed of this.#owed.get(child) ?? []) this.#owe(parent, deed);
  }

  #note(frame: Frame, input: Ref | undefined, output: Ref | undefined): void {
    const { stay } = frame;
    if (stay?.node.undo === undefined || !input || !output) return;
    this.#inputs.set(stay.id, { record: { input, output } });
    this.#owe(frame, { at: stay.id, number: this.#inputs.size, flow: stay.node.undo });
  }

  #owe(frame: Frame, deed: Deed): void {
    const owed = this.#owed.get(frame) ?? [];
    owed.push(deed);
    this.#owed.set(frame, owed);
    this.#sorted.delete(frame);
  }
}
