import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { digestOf, List } from "keelson";
import { describe, expect, test } from "vitest";
import { decode } from "../../src/values/decode.ts";
import { encode } from "../../src/values/encode.ts";
import { Secrets } from "../../src/values/secrets.ts";
import { Vault } from "../../src/values/vault.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const roundTrip = (value) => decode(JSON.parse(JSON.stringify(encode(value))));
const seeded = { seed: 7, numRuns: 300 };
const anything = fc.anything({
  key: fc.oneof(fc.string(), fc.constantFrom("$k", "v", "__proto__", "toJSON", "\ud800")),
  values: [
    fc.double(),
    fc.string({ unit: "binary" }),
    fc.bigInt(),
    fc.date({ noInvalidDate: true }),
    fc.constantFrom(undefined, null, true, "\udc00", "text@", "list@", "x".repeat(5000)),
  ],
  withMap: true,
  withSet: true,
  withNullPrototype: true,
  withTypedArray: true,
  withSparseArray: true,
});

describe("the codec", () => {
  test("gives back whatever it was given, through blobs too", async () => {
    await fc.assert(
      fc.asyncProperty(anything, async (value) => {
        expect(isDeepStrictEqual(roundTrip(value), value)).toBe(true);
        const { ref, blobs } = new Vault(async () => undefined, new Secrets()).pack(value, "value");
        const reader = new Vault(
          async (hash) => blobs.find((blob) => blob.hash === hash)?.bytes,
          new Secrets(),
        );
        expect(isDeepStrictEqual(await reader.copy(JSON.parse(JSON.stringify(ref)), false), value)).toBe(
          true,
        );
      }),
      seeded,
    );
  });

  test.each([
    [new URL("https://example.com/a?b#c")],
    [/a\/b/giu],
    [Buffer.from("bytes")],
    [new Uint16Array([1, 2, 3]).subarray(1)],
    [new ArrayBuffer(3)],
    [Object.assign(new RangeError("far", { cause: new Error("why") }), { limit: 3 })],
    [List.of(1).append(new Date(0))],
    [{ $k: "date", v: "not a date" }],
    ["abc".match(/b/)],
  ])("keeps %o", (value) => {
    expect(isDeepStrictEqual(roundTrip(value), value)).toBe(true);
  });

  const cycle = { inner: {} };
  cycle.inner.outer = cycle;
  let bomb = ["x".repeat(1e5)];
  for (let level = 0; level < 40; level++) bomb = [bomb, bomb];

  test.each([
    [/value\.a\[1\]\["b c"\]: it is a function/, { a: [0, { "b c": () => 1 }] }],
    [/value\.inner\.outer: it contains itself/, cycle],
    [/value\.p: it is an instance of Promise. Await/, { p: Promise.resolve() }],
    [/value: it is an instance of Account/, new (class Account {})()],
    [/value: it has a symbol as a key/, { [Symbol()]: 1 }],
    [/nested more than 512 deep/, JSON.parse(`${"[".repeat(600)}${"]".repeat(600)}`)],
    [/passes 64 MiB/, { bomb }],
  ])("refuses with %s", (message, value) => {
    expect(() => encode(value)).toThrow(message);
  });
});

describe("digests", () => {
  test("of plain JSON are SHA-256 of its RFC 8785 form", () => {
    const value = {
      b: [1e21, 0.000001, 1e-7, 10.0],
      a: "é\n",
      10: null,
      9: true,
      "\u{1f600}": 1,
      "\uffee": 2,
    };
    expect(digestOf(value)).toBe(
      sha256('{"10":null,"9":true,"a":"é\\n","b":[1e+21,0.000001,1e-7,10],"\u{1f600}":1,"\uffee":2}'),
    );
  });

  const vectors = process.env.JCS_VECTORS ?? "";
  test.skipIf(!existsSync(vectors))("agree with the published vectors, if JCS_VECTORS has them", () => {
    const names = readdirSync(join(vectors, "input"));
    expect(names.length).toBeGreaterThan(0);
    for (const name of names) {
      expect(digestOf(JSON.parse(readFileSync(join(vectors, "input", name), "utf8")))).toBe(
        sha256(readFileSync(join(vectors, "output", name))),
      );
    }
  });

  test("differ for values that JSON would confuse", () => {
    const date = new Date(0);
    const values = [
      null,
      undefined,
      NaN,
      Infinity,
      0,
      -0,
      0n,
      "0",
      {},
      { a: undefined },
      [],
      [undefined],
      [null],
      new Array(1),
      new Map(),
      new Set(),
      List.of(),
      date,
      date.toJSON(),
      encode(date),
      "\ud800",
      "\ufffd",
      new Uint8Array(),
      Buffer.alloc(0),
    ];
    expect(new Set(values.map((value) => digestOf(value))).size).toBe(values.length);
  });

  test("survive storage", () => {
    fc.assert(
      fc.property(anything, (value) => digestOf(roundTrip(value)) === digestOf(value)),
      seeded,
    );
  });
});
