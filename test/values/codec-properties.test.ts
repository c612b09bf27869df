import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { digestOf, List } from "keelson";
import { describe, expect, test } from "vitest";
import { encode } from "../../src/values/encode.ts";
import { Secrets } from "../../src/values/secrets.ts";
import { Vault } from "../../src/values/vault.ts";

const seeded = { seed: 13, numRuns: 200 };
const KEYS = ["a", "b", "$k", "v", "__proto__", "10", "9", "é"];
const SPILL_LENGTH = 4096;

const bare = (fields) => Object.setPrototypeOf(Object.fromEntries(fields), null);
const fieldsOf = (keys, value, maxLength) =>
  fc.uniqueArray(fc.tuple(fc.constantFrom(...keys), value), { maxLength, selector: ([key]) => key });
const errorOf = ([Class, cause, fields]) =>
  Object.defineProperties(
    new Class("wrong", ...cause.map((cause) => ({ cause }))),
    Object.getOwnPropertyDescriptors(Object.fromEntries(fields)),
  );

/** Every container that the codec knows, round these leaves. */
function valuesOf(leaves, maxLength) {
  return fc.letrec((tie) => {
    const items = fc.array(tie("value"), { maxLength });
    const fields = fieldsOf(KEYS, tie("value"), maxLength);
    const cause = fc.array(tie("value"), { maxLength: 1 });
    const containers = [
      items,
      items.map((all) => Object.assign(new Array(all.length + 1), all)),
      items.map((all) => new Set(all)),
      fc
        .array(items, { maxLength })
        .map((chunks) => chunks.reduce((list, more) => list.concat(more), List.of())),
      fields.map(Object.fromEntries),
      fields.map(bare),
      fields.map((all) => new Map(all)),
      fc.tuple(fc.constantFrom(Error, TypeError), cause, fields).map(errorOf),
    ];
    return { value: fc.oneof({ maxDepth: 2 }, leaves, fc.oneof(...containers), fc.oneof(...containers)) };
  }).value;
}

/** So few leaves that values which differ in one small way meet often. */
const lookalikes = valuesOf(
  fc.constantFrom(
    ...[null, undefined, true, 0, -0, 1, 1n, Number.NaN, Infinity, -Infinity],
    ...["", "1", "-0", "NaN", "\ud800", "\udc00", "\ufffd", '"\\ud800"', "é", "e\u0301", "undefined", "set"],
    ...[new Date(0), new Date(1), new Date(0).toJSON(), /a/, /a/g, new URL("a:b"), "a:b", "AQ=="],
    ...[Uint8Array.of(1), Int8Array.of(1), Buffer.of(1), Uint8Array.of(1).buffer, Uint8Array.of(1, 0)],
    ...[Uint8Array.of(1, 0).subarray(1), Uint8Array.of(0), Uint16Array.of(1)],
  ),
  2,
);

const lengths = fc.constantFrom(0, 300, SPILL_LENGTH - 1, SPILL_LENGTH, SPILL_LENGTH + 1);
const texts = fc
  .tuple(fc.constantFrom("", "\ufeff", "\u{1f600}", "\ud800", "\0"), fc.constantFrom("x", "é"), lengths)
  .map(([start, filler, length]) => start.padEnd(length, filler));
const bytes = fc.tuple(fc.nat(255), lengths, fc.nat(4)).map(([first, length, view]) => {
  const { buffer } = Uint8Array.from({ length: length + 16 }, (_, index) => first + index);
  return [
    Buffer.from(buffer, 3, length),
    new Uint8Array(buffer, 5, length),
    new Uint16Array(buffer, 2, length >> 1),
    new DataView(buffer, 1, length),
    buffer,
  ][view];
});
const forgeries = fc
  .constantFrom("text@", "bytes@", "list@", "object")
  .map(($k) => ({ $k, v: "0".repeat(64) }));
const bulky = valuesOf(fc.oneof(texts, bytes, forgeries, fc.constantFrom(undefined, -0, new Date(0))), 3);

/** A database of blobs. Each vault stands for a process, and a reference crosses to another as text. */
function database() {
  const stored = new Map();
  const vault = () => new Vault(async (hash) => stored.get(hash), new Secrets());
  const commit = ({ ref, blobs }) => {
    for (const { hash, bytes } of blobs) stored.set(hash, bytes);
    return JSON.parse(JSON.stringify(ref));
  };
  return { stored, vault, commit };
}

function expectSame(actual, expected) {
  expect(isDeepStrictEqual(actual, expected)).toBe(true);
  expect(digestOf(actual)).toBe(digestOf(expected));
}

function expectKeyOrderIgnored(keys) {
  const orders = fieldsOf(keys, lookalikes, 4).chain((fields) =>
    fc.tuple(fc.constant(fields), fc.shuffledSubarray(fields, { minLength: fields.length })),
  );
  const holders = fc.constantFrom(
    Object.fromEntries,
    bare,
    (fields) => errorOf([Error, [], fields]),
    (fields) => List.of(new Map([["deep", [Object.fromEntries(fields)]]])),
  );
  fc.assert(
    fc.property(orders, holders, ([one, other], hold) => digestOf(hold(one)) === digestOf(hold(other))),
    seeded,
  );
}

describe("digests", () => {
  test("are never shared by different values, even when one imitates the other's encoding", () => {
    const owners = new Map();
    let shared = 0;
    for (const original of fc.sample(fc.noBias(lookalikes), { ...seeded, numRuns: 4000 })) {
      for (const value of [original, encode(original)]) {
        const digest = digestOf(value);
        if (!owners.has(digest)) owners.set(digest, value);
        else if (isDeepStrictEqual(owners.get(digest), value)) shared++;
        else expect.fail(`One digest for ${fc.stringify(owners.get(digest))} and ${fc.stringify(value)}.`);
      }
    }
    // Values meet often enough that a collision would show.
    expect(Math.min(shared, owners.size)).toBeGreaterThan(2000);
  });

  test("ignore the order of an object's keys", () => expectKeyOrderIgnored(KEYS));

  test("ignore the order of keys even when one is half a surrogate pair", () =>
    expectKeyOrderIgnored([...KEYS, "\ud800"]));

  test("of a List go by its items and their order, however they were appended", () => {
    const property = fc.property(fc.array(fc.array(fc.nat(3), { maxLength: 3 })), (chunks) => {
      const digest = digestOf(chunks.reduce((list, more) => list.concat(more), List.of()));
      const items = chunks.flat();
      expect(digestOf(List.from(items))).toBe(digest);
      expect(digestOf(List.from(items.toReversed())) === digest).toBe(`${items}` === `${items.toReversed()}`);
    });
    fc.assert(property, seeded);
  });
});

describe("the vault", () => {
  test("gives its writer and a later reader the same value, with large texts, bytes and Lists inside", async () => {
    const tags = new Set();
    const property = fc.asyncProperty(fc.noBias(bulky), async (value) => {
      const { vault, commit, stored } = database();
      const [writer, reader] = [vault(), vault()];
      const packed = writer.pack(value, "value");
      const ref = commit(packed);
      await reader.load([ref]);
      for (const read of [writer.read(packed.ref), reader.read(ref), await vault().copy(ref, false)])
        expectSame(read, value);
      const written = [JSON.stringify(ref), ...stored.values()].join();
      for (const [, tag] of written.matchAll(/"\$k":"(\w+@)","v":"(?!0{64})/g)) tags.add(tag);
    });
    await fc.assert(property, seeded);
    expect([...tags].sort()).toEqual(["bytes@", "list@", "text@"]);
  });

  test("stores a large text or byte array once, however many values hold it", () => {
    const holders = fc.array(
      fc.constantFrom(
        (part) => part,
        (part) => ({ $k: part, v: [part] }),
        (part) => new Map([[part, part]]),
        (part) => List.of(part).append(part),
        (part) => new Error("wrong", { cause: part }),
      ),
      { minLength: 2 },
    );
    const parts = fc.constantFrom("x".repeat(SPILL_LENGTH), Buffer.alloc(SPILL_LENGTH, 1));
    const property = fc.property(parts, holders, (part, holds) => {
      const { vault, commit, stored } = database();
      for (const hold of holds) commit(vault().pack(hold(part), "value"));
      const large = [...stored.values()].filter(({ length }) => length >= SPILL_LENGTH);
      expect(large.map((bytes) => Buffer.from(part).equals(bytes))).toEqual([true]);
    });
    fc.assert(property, { ...seeded, numRuns: 40 });
  });

  test("writes only what is appended to any stored List, across restarts, and keeps every version", async () => {
    const steps = fc.array(fc.record({ onto: fc.nat(), count: fc.nat(3), restart: fc.boolean() }));
    const property = fc.asyncProperty(steps, async (appends) => {
      const { vault, commit } = database();
      let writer = vault();
      const versions = [{ ref: commit(writer.pack(List.of(), "list")), items: [] }];
      for (const [step, { onto, count, restart }] of appends.entries()) {
        if (restart) writer = vault();
        const base = versions[onto % versions.length];
        const ref = structuredClone(base.ref);
        await writer.load([ref]);
        const added = Array.from({ length: count }, (_, index) => `item-${step}-${index}`);
        const grown = added.reduce((list, item) => list.append([item]), writer.read(ref));
        const packed = writer.pack(grown, "list");
        const written = packed.blobs.map(({ bytes }) => bytes).join();
        expect(written.match(/item-\d+-\d+/g) ?? []).toEqual(added);
        versions.push({ ref: commit(packed), items: [...base.items, ...added.map((item) => [item])] });
        expect([...writer.read(packed.ref)]).toEqual(versions.at(-1).items);
      }
      for (const { ref, items } of versions) expect([...(await vault().copy(ref, false))]).toEqual(items);
    });
    await fc.assert(property, { ...seeded, numRuns: 100 });
  });

  test("refuses a value if any one of its blobs is missing or changed", async () => {
    const property = fc.asyncProperty(bulky, fc.nat(), fc.boolean(), async (value, choice, lost) => {
      const { vault, commit, stored } = database();
      const ref = commit(vault().pack(value, "value"));
      fc.pre(stored.size > 0);
      const [hash, bytes] = [...stored][choice % stored.size];
      const changed = Buffer.from(bytes);
      changed[choice % changed.length] ^= 1;
      stored.set(hash, lost ? undefined : changed);
      await expect(vault().load([ref])).rejects.toMatchObject({ code: "database_corrupt" });
    });
    await fc.assert(property, { ...seeded, numRuns: 100 });
  });
});
