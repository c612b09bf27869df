import { inspect } from "node:util";
import { isAsyncFunction } from "node:util/types";
import type { Services } from "../../graph/context.ts";
import type { Option } from "./choices.ts";
import type { ExploreOptions, PathResult } from "./options.ts";
import type { IndexWrite, Take, Targets } from "./take.ts";

const REFUSED = "fails before it does anything";
const LOST = "does its work, and its reply is lost";
const DIES_BEFORE = "is about to be called when the worker dies";
const DIES_AFTER = "has just been called when the worker dies";
/** HTTP defines every other method as safe to repeat. */
const UNREPEATABLE = new Set(["POST", "PATCH"]);

function stateOf(fakes: unknown): string {
  return inspect(fakes, { depth: 12, maxArrayLength: null, maxStringLength: null });
}

function isCollection(value: unknown): boolean {
  return Array.isArray(value) || value instanceof Map || value instanceof Set;
}

/** The world on one path: the user's fakes, what `fetch` reaches, and what has landed on targets. */
export class Outside implements Targets {
  readonly fakes: Services;
  readonly landed: PathResult<unknown, Services>["landed"] = [];
  /** The keys of the effects that have landed. */
  readonly keys = new Set<string>();
  /** Each call that changed something, in order. */
  readonly writes: { take: Take; call: string; content: string }[] = [];
  readonly indexWrites: IndexWrite[] = [];
  readonly #options: ExploreOptions;

  constructor(options: ExploreOptions) {
    this.#options = options;
    this.fakes = options.services?.() ?? {};
  }

  /** An effect reaches its target, which drops it if it deduplicates and knows the key. */
  land(take: Take, key: string, payload: unknown, deduplicates: boolean): void {
    if (deduplicates && this.keys.has(key)) return;
    this.keys.add(key);
    this.landed.push({ node: take.place.node, payload });
  }

  noteIndexWrite(take: Take, write: IndexWrite): void {
    this.indexWrites.push(write);
    this.writes.push({ take, call: "index", content: write.digest });
  }

  /** Notes a change, and suspects one that repeats an earlier one: by another attempt, or word for word. */
  noteWrite(take: Take, call: string, content: string): void {
    const { site, node } = take.place;
    const repeats = this.writes.some(
      (earlier) =>
        earlier.take !== take &&
        earlier.take.place.site === site &&
        earlier.call === call &&
        (earlier.take.place.node === node || earlier.content === content),
    );
    this.writes.push({ take, call, content });
    if (!repeats) return;
    const remedy =
      take.place.role === "send"
        ? "An effect may say that it is idempotent, throw Rejected or be started anew only where no earlier send can count."
        : "A step may run again, so make this an effect, or pass context.key to a target that deduplicates.";
    take.conduct.breaches.push({ rule: "lands-twice", message: `${call} took effect twice. ${remedy}` });
  }

  /** `context.services` for one attempt. */
  servicesFor(take: Take): Services {
    const watch = (real: object, path: string): object =>
      // The real object may be frozen, and a proxy of that could give only its real fields.
      new Proxy(Array.isArray(real) ? [] : {}, {
        has: (_, name) => name in real,
        ownKeys: () => Reflect.ownKeys(real),
        getOwnPropertyDescriptor: (_, name) => {
          const field = Reflect.getOwnPropertyDescriptor(real, name);
          return field && { ...field, configurable: !(name === "length" && Array.isArray(real)) };
        },
        set: (_, name, value) => {
          take.conduct.touched = true;
          return take.dead || Reflect.set(real, name, value);
        },
        get: (_, key) => {
          take.conduct.touched = true;
          const value: unknown = Reflect.get(real, key);
          const name = path + String(key);
          if (value === undefined && path === "" && typeof key === "string")
            take.conduct.blanks.add(`services.${key}`);
          if (typeof value === "function" && key !== "constructor")
            return (...args: unknown[]) => this.#call(take, name, real, value as () => unknown, args);
          return typeof value === "object" && value !== null ? watch(value, `${name}.`) : value;
        },
      });
    return watch(this.fakes, "") as Services;
  }

  async fetch(take: Take, ...given: Parameters<typeof fetch>): Promise<Response> {
    take.conduct.touched = true;
    const request = new Request(...given);
    const { origin, pathname } = new URL(request.url);
    const call = `${request.method} ${origin}${pathname}`;
    const body = await request.clone().text();
    const fate = this.#fateOf(take, call);
    const failure = (code: string): Error =>
      new TypeError("fetch failed", { cause: Object.assign(new Error(code), { code }) });
    if (fate === REFUSED) throw failure("ECONNREFUSED");
    const { fetch: answer } = this.#options;
    if (!answer) {
      take.conduct.blanks.add(call);
      take.cast.notes.add(
        `${call} was not sent, and got an empty JSON object. The fetch option can answer it.`,
      );
    }
    const before = stateOf(this.fakes);
    const response = (await answer?.(request, this.fakes)) ?? Response.json({});
    const key = request.headers.get("idempotency-key");
    const known = key !== null && this.writes.some(({ content }) => content === key + body);
    take.wrote ||= response.ok && request.method !== "GET" && request.method !== "HEAD";
    // Where the fakes are in play they say what changed. Otherwise the method and the key do.
    const changed =
      answer && this.#options.services
        ? stateOf(this.fakes) !== before
        : response.ok && UNREPEATABLE.has(request.method) && !known;
    if (changed) this.noteWrite(take, call, (key ?? "") + body);
    if (fate === DIES_AFTER) take.die();
    if (fate === LOST) throw failure("ECONNRESET");
    return response;
  }

  #fateOf(take: Take, call: string): string | undefined {
    const options = [REFUSED, LOST, DIES_BEFORE, DIES_AFTER].map(
      (fate): Option => ({ what: `${call} ${fate}`, lasts: fate === REFUSED || fate === LOST }),
    );
    const fate = take.pick("call", options)?.slice(call.length + 1);
    return fate === DIES_BEFORE ? take.die() : fate;
  }

  #call(take: Take, name: string, self: object, method: () => unknown, args: unknown[]): unknown {
    const call = `${name}()`;
    if (take.dead) take.die();
    const fate = isCollection(self) ? undefined : this.#fateOf(take, call);
    if (fate === REFUSED) {
      const error = Object.assign(new Error(`${call} could not connect.`), { code: "ECONNREFUSED" });
      if (isAsyncFunction(method)) return Promise.reject(error);
      throw error;
    }
    const before = stateOf(this.fakes);
    const finish = (value: unknown): unknown => {
      const changed = stateOf(this.fakes) !== before;
      // A fake that keeps its state out of sight may have changed it.
      take.wrote ||= changed || Object.values(self).every((field) => typeof field === "function");
      if (changed) this.noteWrite(take, call, stateOf(args));
      if (fate === DIES_AFTER) take.die();
      if (fate === LOST)
        throw Object.assign(new Error(`The reply to ${call} was lost.`), { code: "ECONNRESET" });
      return value;
    };
    const result: unknown = Reflect.apply(method, self, args);
    return result instanceof Promise ? result.then(finish) : finish(result);
  }
}
