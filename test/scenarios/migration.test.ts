import { criticalPath, workflow } from "keelson";
import { expect, test } from "vitest";
import { eventsOf, eventually } from "../support/scratch.ts";
import { ACCEPT, approve, pause, release, world } from "../support/versions.ts";
import { onEveryHost } from "./hosts.ts";

onEveryHost("a waiting node that is renamed in a deploy", ({ open, newPlace }) => {
  async function deployed() {
    const { log, drafted, posting, reviewed } = world();
    const [v1, v2] = [
      posting(reviewed),
      posting(drafted.review("legal", { of: "draft" }), "sent", ["legal"]),
    ];
    const place = newPlace();
    const before = await open(place);
    const first = await before.run(v1, null);
    await before.close();
    const runtime = await open({ ...place, workflows: [v2] });
    const { waiting } = await runtime.resume(first.id);
    expect(waiting[0]).toMatchObject({ kind: "version", difference: 'in "post", "editor" is now "legal"' });
    return { log, v1, place, runtime, first };
  }

  test("waits until the old code returns", async () => {
    const { log, v1, place, first } = await deployed();
    expect((await approve(await open({ ...place, workflows: [v1] }), first)).status).toBe("done");
    expect(log).toEqual(["draft", "sent"]);
  });

  test("waits until it is migrated, and an approval given meanwhile is dropped", async () => {
    const { log, runtime, first } = await deployed();
    const { id } = first;
    expect((await approve(runtime, first)).waiting[0].kind).toBe("version");

    const options = { rename: { editor: "legal" }, by: "operator" };
    const foreseen = await runtime.migrate(id, { ...options, dryRun: true });
    expect(await eventsOf(runtime, id, "run.migrated")).toEqual([]);
    expect(foreseen).toMatchObject({
      enters: ["legal"],
      dropped: [{ review: `${id}/editor`, by: "editor" }],
    });
    expect(await runtime.migrate(id, options)).toEqual({ ...foreseen, recorded: true });
    expect(await runtime.migrate(id, options)).toMatchObject({ recorded: false, enters: [] });

    const again = await runtime.resume(id);
    expect([again.waiting.map((each) => each.id), log]).toEqual([[`${id}/legal`], ["draft"]]);
    expect((await approve(runtime, again)).status).toBe("done");
    expect(log).toEqual(["draft", "sent"]);
    expect((await eventsOf(runtime, id, "run.migrated")).map(({ by }) => by)).toEqual(["operator"]);
    expect((await runtime.verify(id)).violations).toEqual([]);
    expect(JSON.stringify(await criticalPath(runtime, id))).toContain("legal");
    expect((await runtime.resume(await runtime.fork(id, { from: "legal" }))).waiting[0].kind).toBe("review");
  });

  test("is refused until someone says what became of it, and the old review then takes no answer", async () => {
    const { runtime, first } = await deployed();
    await expect(runtime.migrate(first.id)).rejects.toThrow(/at "editor".*Rename it, or drop it/);
    await expect(runtime.migrate(first.id, { rename: { editr: "legal" } })).rejects.toThrow(
      /no node "editr"/,
    );
    await expect(runtime.migrate(first.id, { rename: { editor: "law" } })).rejects.toThrow(/no node "law"/);
    await runtime.migrate(first.id, { drop: ["editor"] });
    await expect(approve(runtime, first)).rejects.toThrow(/was withdrawn/);
  });
});

onEveryHost("a migration", ({ open, newPlace }) => {
  test("branches in flight move with their workflow, or start again if their parent goes back", async () => {
    const item = (name) =>
      workflow("item")
        .review(name, { of: "input" })
        .done(({ input }) => input);
    const over = (chain, each) => chain.map("all", ({ input }) => input, each).done(({ all }) => all.results);
    const runtime = await open();
    const first = await runtime.run(over(workflow("batch"), item("look")), [1, 2, 3]);
    const { id } = await approve(runtime, first);

    const moved = await runtime.migrate(id, {
      to: over(workflow("batch"), item("check")),
      rename: { "item/look": "check" },
    });
    expect(moved.enters).toEqual(["all.1/check", "all.2/check"]);
    expect((await runtime.resume(id)).waiting).toHaveLength(2);

    await runtime.migrate(id, {
      to: over(
        workflow("batch").step("first", () => 0),
        item("check"),
      ),
    });
    let result = await runtime.resume(id);
    expect(result.waiting).toHaveLength(3);
    while (result.status === "waiting") result = await approve(runtime, result);
    expect(result.output).toEqual([1, 2, 3]);
  });

  test("a run that is being worked on, has ended, or is of another workflow is refused", async () => {
    const runtime = await open();
    const id = await runtime.start(
      workflow("w")
        .step("a", () => new Promise(() => {}))
        .done(() => 1),
      null,
    );
    const to = workflow("w")
      .step("a", () => 1)
      .step("b", () => 1)
      .done(() => 1);
    await expect(runtime.migrate(id, { to })).rejects.toThrow(/A worker is running it/);
    await expect(runtime.migrate(id, { to: workflow("x").done(() => 1) })).rejects.toThrow(
      /cannot become one of "x"/,
    );
    await runtime.cancel(id);
    await expect(runtime.migrate(id, { to })).rejects.toMatchObject({ code: "not_open" });
  });

  test("hands a run from the workers of one version to those of another, whoever asks for it", async () => {
    const place = newPlace();
    const ran = [];
    const version = (name) =>
      pause(workflow("w").step("first", () => ran.push("first")))
        .step(name, () => ran.push(name))
        .done(() => name);
    const [v1, v2] = [version("old"), version("new")];
    const { id } = await (await open({ ...place, workflows: [v1] })).run(v1, null);
    await open({ ...place, workflows: [v2] });
    const operator = await open({ db: place.db, adopt: false });
    await operator.migrate(id, { to: v2 });
    await operator.signal(id, "go");
    await eventually(async () => expect((await operator.show(id)).output).toBe("new"));
    expect([ran, (await operator.verify(id)).violations]).toEqual([["first", "new"], []]);
  });

  test("leaves an unknown effect unknown, until a look-up that the new version adds settles it", async () => {
    let sends = 0;
    const send = () => Promise.reject(new Error(`Reset ${++sends}.`));
    const make = (effect) =>
      workflow("pay")
        .effect("paid", effect, { of: "input" })
        .done(({ paid }) => paid.source, ACCEPT);
    const runtime = await open();
    const { id } = await runtime.run(make({ send }), 5);
    await runtime.migrate(id, { to: make({ send, lookup: () => ({ status: "found", value: "receipt" }) }) });
    expect([(await runtime.resume(id)).output, sends]).toEqual(["lookup", 1]);
  });

  test("moves a mailbox's task to the mailbox's new workflow", async () => {
    const place = newPlace();
    const serving = (name) =>
      open({
        onError: () => {},
        ...place,
        mailboxes: {
          box: {
            workflow: pause(workflow("w"))
              .step(name, () => name)
              .done(() => name),
          },
        },
      });
    const old = await serving("old");
    await old.work();
    const { id } = await old.resume((await old.submit("box", 0)).id);
    const newer = await serving("new");
    await newer.work();
    await newer.migrate(id);
    expect((await release(newer, id)).output).toBe("new");
  });
});
