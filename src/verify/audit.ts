import type { Event } from "../core/events.ts";
import type { Plan } from "../core/plan.ts";
import type { Frame, Placed } from "./frame.ts";
import { type Invariants, momentsOf, violationsOf } from "./invariants.ts";
import { Diary } from "./moments.ts";
import type { Complaint, Rule, Scene, Violation } from "./rule.ts";
import { ATTEMPT_RULES } from "./rules/attempts.ts";
import { EFFECT_RULES } from "./rules/effects.ts";
import { ENDING_RULES, hasNextMove } from "./rules/endings.ts";
import { GUARD_RULES } from "./rules/guards.ts";
import { JOIN_RULES } from "./rules/joins.ts";
import { MIGRATION_RULES } from "./rules/migrations.ts";
import { PLAN_RULES } from "./rules/plans.ts";
import { UNDO_RULES } from "./rules/undo.ts";
import { WAIT_RULES } from "./rules/waits.ts";
import { WORK_RULES } from "./rules/work.ts";
import { StoredValues, type Values } from "./stored-values.ts";
import { Trail } from "./trail.ts";

/** One fault tends to break a rule again and again, and the first few say all there is to say. */
const MAX_VIOLATIONS = 20;

const RULES_BY_EVENT = new Map<string, Rule[]>();
for (const rule of [
  ...ATTEMPT_RULES,
  ...EFFECT_RULES,
  ...GUARD_RULES,
  ...ENDING_RULES,
  ...WORK_RULES,
  ...JOIN_RULES,
  ...MIGRATION_RULES,
  ...PLAN_RULES,
  ...UNDO_RULES,
  ...WAIT_RULES,
])
  for (const type of Object.keys(rule.on))
    RULES_BY_EVENT.set(type, [...(RULES_BY_EVENT.get(type) ?? []), rule]);

/** A time for which an effect held a resource. `until` is absent while it still does. */
export interface Hold {
  resource: string;
  node: string;
  seq: number;
  from: number;
  until?: number;
}

function nodeOf({ id, stay }: Frame): string {
  return (stay?.id ?? id).slice(1);
}

/** Checks one run's events, given in order, against the built-in invariants and a user's own. */
export class Audit {
  readonly trail: Trail;
  /** By the effect's key. Only a look at several runs can tell whether two overlap. */
  readonly holds = new Map<string, Hold>();
  readonly #invariants: Invariants;
  #diary?: Diary;
  readonly #stored = new StoredValues();
  readonly #found: Violation[] = [];
  #seq = 0;

  constructor(plan: Plan, invariants: Invariants = {}) {
    const moments = momentsOf(invariants);
    this.trail = new Trail(plan);
    this.#invariants = invariants;
    this.#diary = moments.length > 0 ? new Diary(plan, moments) : undefined;
  }

  see(event: Placed): void {
    const { trail } = this;
    const frame = trail.frameOf(event);
    const scene = frame && { trail, frame, stay: frame.stay };
    const place = { node: frame ? nodeOf(frame) : event.scope.slice(1), seq: event.seq };
    if (scene) {
      for (const { name: invariant, guarantee, on } of RULES_BY_EVENT.get(event.type) ?? []) {
        const message = (on[event.type] as (event: Placed, scene: Scene) => Complaint)(event, scene);
        if (message) this.report({ invariant, guarantee, message, ...place });
      }
      this.#noteHold(event, scene, place);
    } else if (event.type !== "attempt.late" && (event.type !== "run.started" || this.#seq > 0)) {
      const message = `${event.type} came for a run that had ended, or never began.`;
      this.report({ invariant: "endings-are-final", guarantee: "earned endings", message, ...place });
    }
    this.#seq = event.seq;
    this.#stored.see(event, scene, place);
    trail.follow(event as Event);
    // A user's invariants speak of one version's nodes.
    if (event.type === "run.migrated") this.#diary = undefined;
    if (frame) this.#diary?.see(event, { trail, frame, stay: frame.stay });
  }

  report(violation: Violation): void {
    if (this.#found.length < MAX_VIOLATIONS) this.#found.push(violation);
  }

  /** All that is wrong with the run so far. It need not have ended. */
  async finish(values: Values): Promise<Violation[]> {
    for (const frame of this.trail.open.values()) {
      if (hasNextMove(frame)) continue;
      const message = "It has not ended, has nothing to run, and waits for no one.";
      this.report({
        invariant: "never-just-stops",
        guarantee: "earned endings",
        message,
        node: nodeOf(frame),
        seq: this.#seq,
      });
    }
    const before = this.#found.length;
    for await (const violation of this.#stored.violations(values)) this.report(violation);
    // A user's conditions read values, so they need all of them to be there.
    if (this.#diary && this.#found.length === before && before < MAX_VIOLATIONS) {
      const doneAt = this.trail.ending === "done" ? this.#seq : undefined;
      for await (const violation of violationsOf(this.#invariants, this.#diary, values, doneAt))
        this.report(violation);
    }
    return this.#found;
  }

  #noteHold(event: Placed, { stay }: Scene, place: Pick<Hold, "node" | "seq">): void {
    const { key = "", resource } = stay?.effect?.intent ?? {};
    if (resource === undefined) return;
    if (event.type === "effect.acquired") this.holds.set(key, { resource, from: event.at, ...place });
    const hold = this.holds.get(key);
    if (hold && /^effect\.(confirmed|rejected|abandoned)$/.test(event.type)) hold.until = event.at;
  }
}
