import { raiseIdOf } from "../../core/budgets.ts";
import type { Input } from "../../core/inputs.ts";
import {
  known,
  type Limits,
  positionOf,
  RESOURCES,
  type ReviewNode,
  type WaitNode,
} from "../../core/plan.ts";
import { flowOf, nodeOf, type Scope, visitOf } from "../../core/state.ts";
import { readValue } from "../../executor/resolve.ts";
import { inspect } from "../../graph/schema.ts";
import { digestOf } from "../../values/digest.ts";
import { type Cast, RUN } from "./cast.ts";
import type { Option } from "./choices.ts";
import { samplerOf } from "./inputs.ts";
import type { Stage } from "./performer.ts";
import { changed, Sampler, spellChange } from "./samples.ts";
import { givenBy, spellStandIn } from "./stand-ins.ts";

const MAX_EDITS = 6;
const MAX_SIGNALS = 24;
/** No budget is raised more often on one path. */
const MAX_RAISES = 5;
const by = "someone";
export const CANCELS = "someone cancels the run";
const DIES = "the worker dies once the answer is stored";

/** What people need of the path, beside what attempts do. */
export interface Venue extends Stage {
  passTime(until: number): void;
  crash(): void;
  /** Whether something above this scope could make up for its failure. */
  isCovered(scope: Scope): boolean;
}

type Sendable = Option & { input: Extract<Input, { type: "signal" }> };
type Deed = Option & { does(): void };
type Edit = Pick<Extract<Input, { type: "revise" }>, "value" | "newDigest"> & { what: string };

export function waitsForPerson({ visit }: Scope): boolean {
  return Boolean(visit?.review || visit?.starved || visit?.effect?.waiting || visit?.wait);
}

/** Answers whatever waits. By default they approve, raise budgets, and tell the truth about effects. */
export class People {
  readonly #cast: Cast;
  readonly #edits = new Map<string, Edit[]>();

  constructor(cast: Cast) {
    this.#cast = cast;
  }

  async answer(venue: Venue, scope: Scope): Promise<void> {
    const { id, node, review, effect, starved, wait } = visitOf(scope);
    const [usual, others] = review
      ? await this.#review(venue, scope)
      : starved
        ? this.#raise(venue, scope)
        : wait
          ? await this.#wait(venue, scope)
          : this.#resolve(venue, scope);
    const cancel = (): void => void venue.give({ type: "cancel", id: "", by });
    const deeds: Deed[] = [
      ...others,
      { what: CANCELS, lone: !effect, does: cancel },
      {
        what: DIES,
        lone: true,
        does: () => {
          usual();
          venue.crash();
        },
      },
    ];
    const stopping = venue.state.scopes[""]?.stopping !== undefined;
    const round = effect?.unknowns ?? (starved && venue.state.scopes[starved.envelope]?.raises) ?? 0;
    const options = deeds.filter(({ what }) => !(stopping && what === CANCELS));
    const chosen = venue.choices.pick({
      at: `${id.slice(1)} answer ${round + 1}`,
      site: `${scope.flow}.${node} answer`,
      options,
    });
    (options.find(({ what }) => what === chosen)?.does ?? usual)();
  }

  async #review(venue: Venue, scope: Scope): Promise<[() => void, Deed[]]> {
    const node = nodeOf(this.#cast.plan, scope) as ReviewNode;
    const { id, review } = visitOf(scope);
    const { digest, expiresAt } = known(review, "a review");
    const approve: Input = { type: "approve", id, digest, by };
    const deny: Input = { type: "deny", id, by };
    const inTurn =
      (...inputs: Input[]) =>
      (): void => {
        for (const input of inputs) venue.give(input);
      };
    const lone = !node.pauses && !venue.isCovered(scope);
    const deeds: Deed[] = [
      { what: "the reviewer denies it", lone, lasts: node.on?.denied !== undefined, does: inTurn(deny) },
      { what: "the reviewer approves it twice", lone: true, does: inTurn(approve, approve) },
      {
        what: "one reviewer approves it, and then another denies it",
        lone: true,
        does: inTurn(approve, deny),
      },
      {
        what: "one reviewer denies it, and then another approves it",
        lone: true,
        does: inTurn(deny, approve),
      },
    ];
    if (expiresAt !== undefined) {
      const does = (): void => {
        venue.passTime(expiresAt);
        venue.give(approve);
      };
      deeds.push({ what: "the review expires, and the approval comes too late", lone, lasts: !lone, does });
    }
    const edits = node.editable ? await this.#editsOf(scope, node, digest) : [];
    for (const [index, { what, ...edit }] of edits.entries()) {
      const revise: Input = { type: "revise", id, by, ...edit };
      deeds.push({ what: `the reviewer edits ${what}`, guess: true, does: inTurn(revise) });
      if (index > 0) continue;
      deeds.push(
        {
          what: `the reviewer edits ${what}, and another approves what stood before`,
          lone: true,
          does: inTurn(revise, approve),
        },
        { what: `the reviewer approves it, and then edits ${what}`, does: inTurn(approve, revise) },
      );
    }
    return [inTurn(approve), deeds];
  }

  /** A few edits that the review's schema takes, each of another part where there are enough parts. */
  async #editsOf(scope: Scope, node: ReviewNode, digest: string): Promise<Edit[]> {
    const { plan, code, vault, literals } = this.#cast;
    const { node: index } = visitOf(scope);
    const key = `${scope.flow}.${index} ${digest}`;
    const edits = this.#edits.get(key) ?? [];
    if (this.#edits.has(key)) return edits;
    this.#edits.set(key, edits);
    const schema = known(code[scope.flow]?.[index]?.schema, "a schema for edits");
    const payload = readValue(
      vault,
      RUN,
      known(scope.values[positionOf(flowOf(plan, scope), node.of)], "a payload"),
    );
    const texts = [...literals.texts, "edited"];
    const changes = new Sampler(undefined, { ...literals, texts }).changes(payload);
    const firsts = changes.filter(
      ({ path }, at) => changes.findIndex((other) => String(other.path) === String(path)) === at,
    );
    for (const change of new Set([...firsts, ...changes])) {
      const result = await inspect(schema, changed(payload, change)).catch(() => ({ issues: [] }));
      if (!("value" in result) || digestOf(result.value) === digest) continue;
      const { ref, blobs } = vault.pack(result.value, "edit");
      this.#cast.keep(blobs);
      const what = change.path.length > 0 ? spellChange(change) : `it to ${spellChange(change)}`;
      if (edits.push({ what, value: ref, newDigest: digestOf(result.value) }) === MAX_EDITS) break;
    }
    return edits;
  }

  /** Usually the signals that a wait needs come at once. With none to come, time passes. */
  async #wait(venue: Venue, scope: Scope): Promise<[() => void, Deed[]]> {
    const { signals, timer, deadline } = known(visitOf(scope).wait, "a wait");
    const isAll = (nodeOf(this.#cast.plan, scope) as WaitNode).for === "all";
    const all = await Promise.all(signals.map((name) => this.#signalsOf(scope, name)));
    const usuals = all.flatMap((forms) => forms.slice(0, 1));
    const sending =
      (sent: typeof usuals, until = isAll || sent.length === 0 ? timer?.at : undefined) =>
      (): void => {
        for (const { input } of sent) venue.give(input);
        if (until !== undefined) venue.passTime(until);
      };
    const usual = isAll ? usuals : usuals.slice(0, 1);
    const deeds = all.flat().flatMap((form): Deed[] => {
      const sent = isAll
        ? usuals.map((other) => (other.input.name === form.input.name ? form : other))
        : [form];
      return usual.includes(form)
        ? []
        : [{ what: form.what, steers: true, guess: form.guess, does: sending(sent) }];
    });
    if (usual.length > 0)
      deeds.push({
        what: "a signal is sent twice, under one key",
        lone: true,
        does: sending([...usual, ...usual]),
      });
    const silence = Math.min(deadline ?? Infinity, (!isAll && timer?.at) || Infinity);
    if (usual.length > 0 && silence < Infinity)
      deeds.push({ what: "no signal comes in time", steers: true, lasts: true, does: sending([], silence) });
    // With no valid value to send, the wait could only stand for ever.
    const stuck = usuals.length < (isAll ? signals.length : 1) && (isAll ? signals.length > 0 : !timer);
    return [stuck ? () => void venue.give({ type: "cancel", id: "", by }) : sending(usual), deeds];
  }

  async #signalsOf(scope: Scope, name: string): Promise<Sendable[]> {
    const { code, vault, literals } = this.#cast;
    const { id: key, node } = visitOf(scope);
    const schemas = code[scope.flow]?.[node]?.signals ?? {};
    const schema = Object.hasOwn(schemas, name) ? schemas[name] : undefined;
    const sampler = await samplerOf(schema, literals);
    const given = this.#cast.standInsFor([name]) ?? [];
    const usual = given.length > 0 ? await givenBy(given[0]) : sampler ? sampler.usual() : true;
    const values = [
      { what: spellChange({ path: [], value: usual }), value: usual, guess: false },
      ...(
        await Promise.all(
          given.map(async (each, index) => ({
            what: spellStandIn(each, index),
            value: await givenBy(each),
            guess: false,
          })),
        )
      ).slice(1),
      ...(sampler ?? new Sampler(undefined, literals))
        .changes(usual)
        .slice(0, MAX_SIGNALS)
        .map((change) => ({
          what: spellChange(change),
          value: changed(usual, change),
          guess: !change.listed,
        })),
    ];
    const forms: Sendable[] = [];
    for (const { what, value, guess } of values) {
      const result = schema ? await inspect(schema, value) : { value };
      if (!("value" in result)) continue;
      const { ref, blobs } = vault.pack(result.value, "signal");
      this.#cast.keep(blobs);
      const input = {
        type: "signal",
        to: scope.id,
        name,
        value: ref,
        digest: digestOf(value),
        key,
        by,
      } as const;
      forms.push({ what: `the signal "${name}" comes with ${what}`, guess, input });
    }
    if (forms.length === 0)
      this.#cast.notes.add(`No valid value could be made for the signal "${name}". Give it standIns.`);
    return forms;
  }

  #resolve(venue: Venue, scope: Scope): [() => void, Deed[]] {
    const { waiting: id = "", key } = known(visitOf(scope).effect, "an effect");
    const say = (resolution: "happened" | "absent" | "abandon"): void =>
      void venue.give({ type: "resolve", id, resolution, by });
    const [truth, lie] = venue.outside.keys.has(key)
      ? (["happened", "absent"] as const)
      : (["absent", "happened"] as const);
    const twice = (): void => {
      say(truth);
      say(lie);
    };
    const abandon = (): void => say("abandon");
    // A target that loses every request would otherwise be sent it for ever.
    const tired = truth === "absent" && (visitOf(scope).effect?.unknowns ?? 0) > 2;
    return [
      tired ? abandon : () => say(truth),
      [
        { what: "someone abandons the effect", does: abandon },
        { what: "someone resolves it rightly, and then another wrongly", lone: true, does: twice },
      ],
    ];
  }

  #raise(venue: Venue, scope: Scope): [() => void, Deed[]] {
    const envelope = known(venue.state.scopes[visitOf(scope).starved?.envelope ?? ""], "an envelope");
    if ((envelope.raises ?? 0) >= MAX_RAISES)
      return [() => void venue.give({ type: "cancel", id: "", by }), []];
    const amount: Limits = envelope.deadline === undefined ? {} : { timeMs: 3_600_000 };
    for (const resource of RESOURCES)
      if (envelope.limit?.[resource] !== undefined)
        amount[resource] = 10 * envelope.limit[resource] + 100_000;
    const input: Input = { type: "raise", id: raiseIdOf(envelope), amount, by };
    const raise = (): void => void venue.give(input);
    const twice = (): void => {
      raise();
      raise();
    };
    return [raise, [{ what: "someone raises the budget twice", lone: true, does: twice }]];
  }
}
