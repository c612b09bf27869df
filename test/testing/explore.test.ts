import { execFileSync } from "node:child_process";
import {
  closeSync,
  createWriteStream,
  existsSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { createServer, get } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { agent, effect, generate, invariantsOf, mcp, quorum, Rejected, tool, workflow } from "keelson";
import { describeExploration, explore } from "keelson/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { scratch } from "../support/scratch.ts";

const Order = z.object({ amount: z.int().positive(), region: z.string(), rush: z.boolean().optional() });
const forbidden = () => {
  throw new Error("Real code of an effect or a tool ran.");
};
const rulesOf = ({ findings }) => findings.map(({ rule, node }) => `${rule} ${node}`);
const surprisesOf = ({ counterexample }) => counterexample.surprises.map(({ what }) => what);
const quick = { samples: 20 };

describe("a router that skips a check on one input", () => {
  const refund = (choose) =>
    workflow("refund", { input: Order })
      .step("payment", ({ input }) => ({ cents: input.amount * 100 }))
      .route("lane", choose, { usual: { goto: "limit" }, fast: { goto: "paid" } })
      .validate("limit", { of: "payment", check: ({ cents }) => cents <= 50_000 })
      .effect("paid", forbidden, { of: "payment" })
      .done(() => "refunded", { evidence: forbidden });

  test.each([
    [({ input }) => (input.region === "Atlantis" ? "fast" : "usual"), { region: "Atlantis" }],
    [({ input }) => (/^EU-\d+$/.test(input.region) ? "fast" : "usual"), { region: "EU-0" }],
    [({ input }) => (input.amount === 42 * 100 ? "fast" : "usual"), { amount: 4200 }],
    [({ input }) => (input.amount === 4217 ? "fast" : "usual"), { amount: 4217 }],
    [({ input }) => (input.rush && input.amount > 9000 ? "fast" : "usual"), { rush: true, amount: 9001 }],
  ])("is found with no help, and the input is named", async (choose, input) => {
    const result = await explore(refund(choose), quick);
    expect(rulesOf(result)).toEqual(["check-skipped limit"]);
    expect(result.findings[0].counterexample).toMatchObject({ input, surprises: [] });
    expect(describeExploration(result)).toMatch(
      /"payment" was used without passing "limit": "lane" took the route "fast"/,
    );
  });

  test("breaks an invariant too, which allowing the suspicion does not silence", async () => {
    const flow = refund(({ input }) => (input.rush ? "fast" : "usual"));
    const invariants = invariantsOf(flow, ({ precedes, passed, sent }) => ({
      checked: precedes(passed("limit"), sent("paid")),
    }));
    expect(rulesOf(await explore(flow, { ...quick, invariants, allow: ["check-skipped:limit"] }))).toEqual([
      "checked paid",
    ]);
  });

  test("is not suspected of a route that is never taken, which the coverage names", async () => {
    const result = await explore(
      refund(() => "usual"),
      quick,
    );
    expect(result).toMatchObject({ findings: [], exhaustive: true });
    expect(result.coverage.edges.missed).toEqual(["lane -(fast)-> paid"]);
  });

  test("is found where a model's answer picks the route", async () => {
    const triage = generate("triage", { output: z.object({ risk: z.enum(["high", "medium", "low"]) }) });
    const flow = workflow("post", { input: z.string() })
      .child("triage", triage)
      .step("text", ({ input }) => input)
      .route("lane", ({ triage }) => (triage.risk === "low" ? "fast" : "usual"), {
        usual: { goto: "editor" },
        fast: { goto: "sent" },
      })
      .review("editor", { of: "text" })
      .effect("sent", forbidden, { of: "text" })
      .done(() => "posted", { evidence: forbidden });
    const { findings } = await explore(flow, quick);
    expect(findings.map(surprisesOf)).toEqual([['the model answers risk: "low"']]);
  });
});

describe("a retry that pays twice", () => {
  const bank = () => ({
    bank: {
      charges: [],
      async charge(cents, key) {
        if (!key || !this.charges.some((charge) => charge.key === key)) this.charges.push({ cents, key });
      },
    },
  });
  const step = (pay) =>
    workflow("pay", { input: Order })
      .step("paid", pay, { retry: 3 })
      .done(() => "paid");
  const sending = (action) =>
    workflow("pay", { input: Order })
      .effect("paid", effect(action), { of: "input" })
      .done(() => "paid", { evidence: forbidden });

  test("in a step that posts is found with no help, unless it sends its key", async () => {
    const post = (headers) =>
      step((_, { key }) =>
        fetch("https://bank.invalid/charges", { method: "POST", headers: headers(key) }).then(() => {}),
      );
    const result = await explore(
      post(() => ({})),
      quick,
    );
    expect(rulesOf(result)).toEqual(["lands-twice paid"]);
    expect(surprisesOf(result.findings[0])).toEqual([
      "POST https://bank.invalid/charges does its work, and its reply is lost",
    ]);
    expect(
      rulesOf(
        await explore(
          post(() => ({ "Idempotency-Key": crypto.randomUUID() })),
          quick,
        ),
      ),
    ).toEqual(["lands-twice paid"]);
    expect(
      rulesOf(
        await explore(
          post((key) => ({ "Idempotency-Key": key })),
          quick,
        ),
      ),
    ).toEqual([]);
  });

  test("is found in a fake's books", async () => {
    const options = {
      ...quick,
      services: bank,
      check: ({ services }) => services.bank.charges.length <= 1 || ["Charged twice."],
    };
    const careless = await explore(
      step((_, { services }) => services.bank.charge(5)),
      options,
    );
    expect(rulesOf(careless)).toEqual(["lands-twice paid", "check "]);
    const careful = await explore(
      step((_, { services, key }) => services.bank.charge(5, key)),
      options,
    );
    expect(careful).toMatchObject({ findings: [], exhaustive: true });
  });

  test.each([
    [
      "says that it is idempotent and drops its key",
      { idempotent: true, send: (_, { services }) => services.bank.charge(5) },
      1,
    ],
    [
      "takes every error for a refusal",
      {
        send: (_, { services }) =>
          services.bank.charge(5).catch(() => Promise.reject(new Rejected("No.", { retryable: true }))),
      },
      1,
    ],
    ["passes its key", { idempotent: true, send: (_, { services, key }) => services.bank.charge(5, key) }, 0],
    ["claims nothing", { send: (_, { services }) => services.bank.charge(5) }, 0],
  ])("in an effect that %s", async (_, action, count) => {
    const result = await explore(sending(action), { ...quick, services: bank, real: ["paid"] });
    expect(rulesOf(result)).toEqual(Array(count).fill("lands-twice paid"));
  });

  test("by starting a child anew is found, and its path can be taken again", async () => {
    const attempt = workflow("attempt")
      .child("tried", sending({ send: forbidden }), { onError: () => "failed" })
      .done(({ input, tried }) => ({ ...input, tried }), { evidence: "caller" });
    const flow = workflow("again", { input: Order })
      .loop("tries", ({ input }) => input, attempt, { until: ({ tried }) => tried === "paid", max: 3 })
      .done(() => "paid", { evidence: forbidden });
    const [finding, ...others] = (await explore(flow, quick)).findings;
    expect([finding.rule, others, surprisesOf(finding)]).toEqual([
      "lands-twice",
      [],
      ["the acceptance check finds nothing, every time"],
    ]);
    const again = await explore(flow, { only: JSON.parse(JSON.stringify(finding.counterexample)) });
    expect(again).toMatchObject({ findings: [finding], paths: 1, exhaustive: false });
  });
});

describe("a join that hides a missing source", () => {
  const report = (join, write) =>
    workflow("report")
      .parallel(
        "found",
        { news: () => ["a"], filings: () => ["b"], courts: () => ["c"] },
        { join, within: "5s" },
      )
      .done(write);

  test.each(["partial", quorum(2)])("is found, with the one branch that failed", async (join) => {
    const result = await explore(
      report(join, ({ found }) => Object.values(found.results).flat()),
      quick,
    );
    expect(rulesOf(result)).toEqual(["join-hides-missing found"]);
    expect(result.findings[0].story).toContain("! found.news: it fails for good");
  });

  test("is not suspected once a node looks at what is missing, though an invariant may still find it wanting", async () => {
    const flow = report("partial", ({ found }) => ({ whole: found.missing.length < 2 }));
    expect(rulesOf(await explore(flow, quick))).toEqual([]);
    const invariants = invariantsOf(flow, ({ always, ended }) => ({
      honest: always(ended("done"), ({ whole }, { found }) => whole === found.complete),
    }));
    expect((await explore(flow, { ...quick, invariants })).findings).toMatchObject([{ rule: "honest" }]);
  });

  test("every order of its branches is taken", async () => {
    const winners = new Set();
    await explore(
      report(quorum(2), ({ found }) => found),
      {
        samples: 0,
        check: ({ output }) => {
          if (output?.missing.every(({ status }) => status === "cancelled"))
            winners.add(String(Object.keys(output.results)));
        },
      },
    );
    expect([...winners].sort()).toEqual(["filings,courts", "news,courts", "news,filings"]);
  });
});

describe("the search", () => {
  const guarded = workflow("guarded", { input: Order, budget: { calls: 5 } })
    .step(
      "draft",
      async ({ input }, { reserve }) => (await reserve({ calls: 1 })) && { amount: input.amount },
    )
    .validate("small", { of: "draft", check: ({ amount }) => amount < 100 })
    .review("editor", { of: "draft", edit: z.object({ amount: z.number() }), expires: "1d" })
    .effect("paid", effect({ send: forbidden, lookup: forbidden, authorize: forbidden }), {
      of: "draft",
      requires: ["small", "editor"],
    })
    .done(({ draft }) => draft, { evidence: forbidden });

  test("comes to every ending, for each reason that there is, and nothing unchecked lands", async () => {
    const reasons = new Set();
    const amounts = new Set();
    const result = await explore(guarded, {
      samples: 0,
      check: ({ status, error, landed }) => {
        reasons.add(`${status} ${error?.code ?? error?.name ?? ""}`.trim());
        for (const { payload } of landed) amounts.add(payload.amount);
        return landed.length <= 1;
      },
    });
    expect(result).toMatchObject({
      findings: [],
      exhaustive: true,
      exhaustiveTo: 2,
      coverage: { edges: { missed: [] } },
    });
    expect(result.inputs.refused).toBeGreaterThan(3);
    expect([...reasons].sort()).toEqual([
      "cancelled cancelled",
      "denied review_denied",
      "denied review_expired",
      "denied unauthorized",
      "done",
      "exhausted budget_exhausted",
      "failed Error",
      "failed Rejected",
      "failed evidence_failed",
      "failed invalid",
      "unknown effect_abandoned",
    ]);
    expect([...amounts].sort()).toEqual(expect.arrayContaining([1, 99]));
    expect(Math.max(...amounts)).toBeLessThan(100);
  });

  const flaky = ["a", "b", "c", "d"].reduce(
    (flow, name) => flow.step(name, () => 0, { onError: () => 1 }),
    workflow("flaky"),
  );
  const threeFail = flaky.done(({ a, b, c, d }) => a + b + c + d);
  const invariants = invariantsOf(threeFail, ({ never, ended }) => ({
    few: never(ended("done", (failed) => failed >= 3)),
  }));

  test("finds what lies within its bound, and samples and shrinks what lies past it, the same for one seed", async () => {
    expect(await explore(threeFail, { invariants, samples: 0 })).toMatchObject({
      findings: [],
      exhaustive: true,
    });
    const thrice = Array(3).fill("it fails for good");
    expect(
      (await explore(threeFail, { invariants, samples: 0, bound: 3 })).findings.map(surprisesOf),
    ).toEqual([thrice]);
    const sampled = await explore(threeFail, { invariants, samples: 300, seed: 7 });
    expect([sampled.sampled, sampled.findings.map(surprisesOf)]).toEqual([300, [thrice]]);
    expect(await explore(threeFail, { invariants, samples: 300, seed: 7 })).toEqual(sampled);
    expect(describeExploration(sampled)).toContain(
      "Exhaustive up to 2 surprises on a path, and 300 paths past that picked by seed 7.",
    );
  });

  test("says so when its time ran out", async () => {
    const result = await explore(threeFail, { time: 0 });
    expect(describeExploration(result)).toMatch(/Not exhaustive\.[\s\S]*time ran out/);
  });

  test("finds code that trips over a lost branch, an optional field or a label", async () => {
    const flow = workflow("trips", {
      input: z.object({ note: z.string().optional(), kind: z.enum(["a", "b", "c"]) }),
    })
      .route("kind", ({ input }) => input.kind, { a: () => 1, b: () => 2 })
      .done(({ input }) => input.note.trim());
    expect(rulesOf(await explore(flow, quick)).sort()).toEqual(["code-trips done", "code-trips kind"]);
  });

  test.each([
    [
      { standIns: { nobody: [1] } },
      /no step, branch, effect, signal, tool or agent named "nobody". There are: draft, paid, done/,
    ],
    [{ standIns: { draft: 1 } }, /must be a list/],
    [{ allow: ["no-blind-resend"] }, /cannot be allowed/],
    [{ allow: ["code-trips:drfat"] }, /no node is named "drfat"/],
    [{ only: { workflow: "other", input: 0, surprises: [] } }, /a counterexample of "other"/],
    [{ inputs: [{}] }, /input 1 is not valid: amount/],
    [{ only: {} }, /not a counterexample/],
    [{ depth: 3 }, /"depth" is not one of/],
  ])("refuses %j", (options, message) => expect(explore(guarded, options)).rejects.toThrow(message));
});

describe("made-up data", () => {
  const limit = (flow, of) =>
    invariantsOf(flow, ({ never, sent }) => ({
      limit: never(sent("paid", (payload) => of(payload) > 5000)),
    }));

  test("varies a later item of a list, and copes with dates and patterns", async () => {
    const Line = z.object({ cents: z.int().positive() });
    const flow = workflow("batch", {
      input: z.object({ id: z.string().regex(/^B-\d{4}$/), due: z.date(), lines: z.array(Line).min(1) }),
    })
      .validate("limit", { of: "input", check: ({ lines }) => lines[0].cents <= 5000 })
      .effect("paid", forbidden, { of: "input", requires: ["limit"] })
      .done(() => 1, { evidence: forbidden });
    const invariants = limit(flow, ({ lines }) => lines.at(-1).cents);
    const { findings } = await explore(flow, { invariants, bound: 0, samples: 0 });
    expect(findings).toMatchObject([
      { counterexample: { input: { id: "B-0000", lines: [{ cents: 1 }, { cents: 5001 }] } } },
    ]);
  });

  test("varies two fields of a model's answer at once, and the story says what it answered", async () => {
    const output = z.object({ currency: z.enum(["USD", "EUR"]), cents: z.int().positive() });
    const flow = workflow("refund", { input: z.string() })
      .child("amount", generate("clerk", { output }))
      .validate("limit", {
        of: "amount",
        check: ({ currency, cents }) => currency !== "USD" || cents <= 5000,
      })
      .effect("paid", forbidden, { of: "amount", requires: ["limit"] })
      .done(() => 1, { evidence: forbidden });
    const { findings } = await explore(flow, {
      invariants: limit(flow, ({ cents }) => cents),
      bound: 1,
      samples: 0,
    });
    expect(findings[0].story).toEqual([
      '  (run): started with "text"',
      '! amount/turns.1/reply: the model answers currency: "EUR", cents: 5001',
      '  amount/turns.1/reply: the model answered {"currency":"EUR","cents":5001}',
      "  limit: passed revision 1 of amount",
      '  paid: sending {"currency":"EUR","cents":5001}',
      "  paid: confirmed by response",
      "  done: gave 1",
      "  (run): ended done",
    ]);
  });
});

describe("agents", () => {
  test("every tool is called, an unreviewed one is caught out, and neither model nor server is real", async () => {
    const Transfer = z.object({ to: z.enum(["savings", "stranger"]) });
    const helper = agent("helper", {
      model: "openai:none",
      tools: {
        balance: tool({ kind: "read", description: "Reads.", input: z.object({}), execute: forbidden }),
        transfer: tool({
          description: "Moves.",
          input: Transfer,
          execute: forbidden,
          review: { when: ({ to }) => to === "savings" },
        }),
        files: mcp({ command: "no-such-program" }),
      },
      evidence: forbidden,
    });
    const check = ({ landed }) =>
      !landed.some(({ payload }) => payload.to === "stranger") || ["It paid a stranger."];
    const result = await explore(helper, { inputs: ["Help."], bound: 1, samples: 0, check });
    expect(result.findings.map(surprisesOf)).toEqual([['the model calls transfer with to: "stranger"']]);
    expect(result.coverage.nodes).toEqual({ covered: 5, total: 5, missed: [] });
    expect(Object.keys(result.endings).sort()).toEqual([
      "cancelled",
      "done",
      "exhausted",
      "failed",
      "unknown",
    ]);
  });
});

describe("nothing real is touched", () => {
  test("the network, other programs and files are out of reach, for explored code alone", async () => {
    let heard = 0;
    const server = createServer((_, response) => response.end(String(++heard))).on(
      "clientError",
      () => heard++,
    );
    await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
    const { port } = server.address();
    const url = `http://127.0.0.1:${port}/`;
    const pooled = connect(port, "127.0.0.1");
    await new Promise((connected) => pooled.on("connect", connected));
    onTestFinished(() => pooled.destroy() && server.close());
    const file = join(scratch(), "ledger.txt");
    const log = join(scratch(), "audit.log");
    const [descriptor, stream, handle] = [
      openSync(log, "a"),
      createWriteStream(log, { flags: "a" }),
      await open(log, "a"),
    ];
    onTestFinished(() => handle.close().then(() => stream.close(() => closeSync(descriptor))));
    // This leaves a connection open, which the next request takes up.
    await new Promise((resolve) => get(url, (response) => response.resume().on("end", resolve)));
    heard = 0;
    const deeds = {
      keptAlive: () => new Promise((resolve, reject) => get(url, resolve).on("error", reject)),
      logs: () => writeSync(descriptor, "paid"),
      streams: () => stream.write("paid"),
      appends: () => handle.appendFile("paid"),
      fetches: () => fetch(url).then((response) => response.text()),
      requests: () => new Promise((resolve, reject) => get(url, resolve).on("error", reject)),
      reuses: () => pooled.write("GET / HTTP/1.0\r\n\r\n"),
      runs: () => String(execFileSync("touch", [file])),
      writes: () => writeFileSync(file, "paid"),
      writesLater: () => writeFile(file, "paid"),
      scribbles: () => {
        const folder = mkdtempSync(join(tmpdir(), "own-"));
        writeFileSync(join(folder, "note"), "");
        rmSync(folder, { recursive: true });
      },
    };
    const flow = workflow("reach")
      .parallel("all", deeds, { join: "partial" })
      .done(({ all }) => all.complete);
    const exploring = explore(flow, { bound: 1, samples: 0 });
    expect(await (await fetch(url)).text()).toBe("1");
    const result = await exploring;
    expect(rulesOf(result)).toEqual(
      ["keptAlive", "logs", "streams", "appends", "requests", "reuses", "runs", "writes", "writesLater"].map(
        (name) => `reaches-outside all.${name}`,
      ),
    );
    expect(result.notes).toContainEqual(expect.stringContaining(`GET ${url} was not sent`));
    expect([heard, existsSync(file), readFileSync(log, "utf8")]).toEqual([1, false, ""]);
    writeFileSync(file, "The fence is down again.");
  });

  test("a step with stand-ins does not run, and each of them is tried", async () => {
    const flow = workflow("lookup")
      .step("stock", forbidden)
      .done(({ stock }) => stock.count.toFixed());
    const { findings } = await explore(flow, {
      ...quick,
      standIns: { stock: [{ count: 3 }, new Error("Down."), {}] },
    });
    expect(findings.map(surprisesOf)).toEqual([["it gives stand-in 3 ({})"]]);
  });
});
