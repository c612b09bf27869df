import { z } from "zod";
import { type Context, type Duration, digestOf, KeelsonError, type Memory, Settings } from "../../index.ts";
import { capacityOf, newestFirst, type Ordered, writeWithin } from "./capacity.ts";

/** From the widest to the narrowest. */
export const TIERS = ["organisation", "user", "project", "thread", "turn"] as const;
export type RetentionTier = (typeof TIERS)[number];

/** Whose facts are meant. The organisation is the run's tenant. */
export type RetentionScope = { [Tier in Exclude<RetentionTier, "organisation">]?: string };

export interface RetentionLimits {
  /** The most facts for one user, one thread and so on; 100 unless set. The oldest written make room. */
  capacity?: number;
  /** How long a fact lasts: an hour for a turn, 30 days for a thread, and otherwise for ever, unless set. */
  expires?: Duration;
}

export interface RetainedFact {
  key: string;
  value: string;
  tier: RetentionTier;
  expiresAt?: number;
}

type Shared = Pick<Context, "memory">;
type Kept = Ordered & { text: string };

const USUAL_EXPIRY: Partial<Record<RetentionTier, Duration>> = { thread: "30d", turn: "1h" };
const Id = z.string().min(1).optional();
export const Scope = z.strictObject({ user: Id, project: Id, thread: Id, turn: Id });
export const FactKey = z.string().trim().min(1).max(200);
export const FactValue = z.string().min(1).max(4000);

/** The tiers that a scope reaches, narrowest first. */
export function tiersOf(scope: RetentionScope): RetentionTier[] {
  const { error } = Scope.safeParse(scope);
  if (error) {
    const message = `A scope holds the ids of a user, project, thread or turn, as text. ${z.prettifyError(error)}`;
    throw new KeelsonError("invalid_input", message);
  }
  return TIERS.filter((tier) => tier === "organisation" || scope[tier] !== undefined).reverse();
}

/** A tier is known by the wider ids too, so that two users' threads of one name stay apart. */
function prefixOf(scope: RetentionScope, tier: RetentionTier): string {
  if (!tiersOf(scope).includes(tier))
    throw new KeelsonError("invalid_input", `The scope names no ${tier}. Name one, or choose another tier.`);
  const ids = TIERS.slice(1, TIERS.indexOf(tier) + 1).map((each) => scope[each as keyof RetentionScope]);
  return `${tier}/${digestOf(ids).slice(0, 32)}/`;
}

/** A model that writes "Language" on one day and "language" on the next means one fact. */
function plain(key: string): string {
  return key.normalize("NFC").trim().toLowerCase();
}

/** The stored facts of one hierarchy. */
export class Tiers {
  readonly #name: string;
  readonly #limits = new Map<RetentionTier, { capacity: number; lifeMs?: number }>();

  constructor(name: string, settings: Settings, given: Partial<Record<RetentionTier, RetentionLimits>>) {
    this.#name = settings.name(name, "its name");
    settings.only(given, TIERS, "the tiers");
    for (const tier of TIERS) {
      settings.only(given[tier] ?? {}, ["capacity", "expires"], `the limits of ${tier}`);
      const { capacity = 100, expires = USUAL_EXPIRY[tier] } = given[tier] ?? {};
      this.#limits.set(tier, {
        capacity: capacityOf(settings, capacity, `${tier}.capacity`),
        lifeMs: settings.duration(expires, `${tier}.expires`),
      });
    }
  }

  /** Gives the keys of the facts that made room. */
  write(
    shared: Shared,
    scope: RetentionScope,
    { tier, key, value, expires }: RetainedFact & { expires?: Duration },
  ): Promise<string[]> {
    const { capacity = 0, lifeMs = Infinity } = this.#limits.get(tier) ?? {};
    const askedMs = new Settings(`The fact "${key}"`, "invalid_input").duration(expires, "expires");
    const ms = Math.min(lifeMs, askedMs ?? Infinity);
    const [memory, prefix] = [this.#memory(shared), prefixOf(scope, tier)];
    return writeWithin(memory, { prefix, capacity }, (order) =>
      memory.put(prefix + plain(key), { text: value, order }, ms === Infinity ? {} : { expires: ms }),
    );
  }

  async forget(shared: Shared, scope: RetentionScope, tier: RetentionTier, key: string): Promise<boolean> {
    return this.#memory(shared).delete(prefixOf(scope, tier) + plain(key));
  }

  async get(shared: Shared, scope: RetentionScope, key: string): Promise<string | undefined> {
    for (const tier of tiersOf(scope)) {
      const kept = await this.#memory(shared).get(prefixOf(scope, tier) + plain(key));
      if (kept) return kept.text;
    }
    return undefined;
  }

  async facts(shared: Shared, scope: RetentionScope): Promise<RetainedFact[]> {
    const facts = new Map<string, RetainedFact>();
    for (const tier of tiersOf(scope)) {
      const prefix = prefixOf(scope, tier);
      for (const { key: stored, value, expiresAt } of await newestFirst(this.#memory(shared), prefix)) {
        const key = stored.slice(prefix.length);
        if (!facts.has(key)) facts.set(key, { key, value: value.text, tier, expiresAt });
      }
    }
    return [...facts.values()];
  }

  #memory(shared: Shared): Memory<Kept> {
    return shared.memory(`retention-${this.#name}`);
  }
}
