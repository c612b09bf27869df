import { expect, test } from "vitest";
import { schedule } from "../../src/mailboxes/sources/index.ts";
import { feeder } from "./sources-feeder.ts";

const MINUTE = 60_000;
const watch = (cron, options, start) =>
  feeder(() => schedule(cron, options), { now: Date.parse(start), limit: 10 });
const times = (inputs) => inputs.map(({ at }) => at.slice(5, 16));

test("it starts from the first read, names a tick by its instant and says when the next is", async () => {
  const feed = watch("0 9 * * *", { missed: "all" }, "2027-01-01T10:00Z");
  const at = "2027-01-02T09:00:00.000Z";
  expect(await feed.read()).toMatchObject({ items: [], nextAt: Date.parse(at) });
  feed.now = Date.parse(at) - 1;
  expect((await feed.read()).items).toEqual([]);
  feed.now++;
  expect((await feed.read()).items).toEqual([{ id: at, input: { at } }]);
});

test("three schedulers give a tick one id, and a clock that is set back fires nothing twice", async () => {
  const feeds = [0, 1, 2].map((second) => watch("0 * * * *", {}, `2027-01-01T00:30:0${second}Z`));
  for (const feed of feeds) {
    for (const minutes of [0, 31, -120, 60, 60]) {
      feed.now += minutes * MINUTE;
      await feed.drain();
    }
    expect([feed.offered, ...feed.tasks.keys()]).toEqual([1, "2027-01-01T01:00:00.000Z"]);
  }
});

test.each([
  ["skip", "2027-01-02T01:30Z", 0, undefined],
  ["skip", "2027-01-02T01:00:59Z", 1, "01-02T01:00"],
  ["latest", "2047-01-02T01:30Z", 1, "01-02T01:00"],
  ["all", "2027-01-02T01:30Z", 25, "01-02T01:00"],
])("missed: %s, back at %s, fires %i", async (missed, back, count, last) => {
  const feed = watch("0 * * * *", { missed }, "2027-01-01T00:30Z");
  await feed.drain();
  feed.now = Date.parse(back);
  const fired = times(await feed.drain());
  expect([fired.length, fired.at(-1)]).toEqual([count, last]);
  feed.now += 60 * MINUTE - (feed.now % (60 * MINUTE));
  expect(times(await feed.drain())).toEqual(["01-02T02:00"]);
});

test.each([
  ["America/New_York", "30 2", "03-13", "03-13T07:30 03-14T07:00 03-15T06:30"],
  ["America/New_York", "30 1", "03-13", "03-13T06:30 03-14T06:30 03-15T05:30"],
  ["America/New_York", "30 2", "11-06", "11-06T06:30 11-07T07:30 11-08T07:30"],
  ["America/New_York", "30 1", "11-06", "11-06T05:30 11-07T05:30 11-08T06:30"],
  ["Europe/Berlin", "30 2", "03-27", "03-27T01:30 03-28T01:00 03-29T00:30"],
  ["Europe/Berlin", "30 1", "03-27", "03-27T00:30 03-28T00:30 03-28T23:30"],
  ["Europe/Berlin", "30 2", "10-30", "10-30T00:30 10-31T00:30 11-01T01:30"],
  ["Europe/Berlin", "30 1", "10-30", "10-29T23:30 10-30T23:30 11-01T00:30"],
  ["Australia/Lord_Howe", "30 2", "04-02", "04-02T15:30 04-03T16:00 04-04T16:00"],
  ["Australia/Lord_Howe", "30 1", "04-02", "04-02T14:30 04-03T14:30 04-04T15:00"],
  ["Australia/Lord_Howe", "30 2", "10-01", "10-01T16:00 10-02T15:30 10-03T15:30"],
  ["Australia/Lord_Howe", "30 1", "10-01", "10-01T15:00 10-02T15:00 10-03T14:30"],
  ["Australia/Lord_Howe", "15 2", "10-01", "10-01T15:45 10-02T15:30 10-03T15:15"],
])("in %s, a daily job at %s fires once a night round %s", async (timeZone, time, day, expected) => {
  for (const [missed, step] of [
    ["skip", 15],
    ["latest", 170],
    ["all", 72 * 60],
  ]) {
    const feed = watch(`${time} * * *`, { timeZone, missed }, `2027-${day}T00:00Z`);
    feed.now -= 60 * MINUTE;
    for (const end = feed.now + 72 * 60 * MINUTE; feed.now <= end; feed.now += step * MINUTE)
      await feed.drain();
    expect([feed.offered, times([...feed.tasks.values()]).join(" ")]).toEqual([3, expected]);
  }
});

test("the input may be a value or a function", async () => {
  const first = (input) => watch("* * * * *", { input }, "2027-01-01T00:00Z").drain();
  expect(await first({ job: "sweep" })).toEqual([{ job: "sweep" }]);
  expect(await first(({ at }) => at.slice(0, 4))).toEqual(["2027"]);
});

test("a bad zone, policy or expression is refused with the cause", async () => {
  expect(() => schedule("* * * * *", { timeZone: "Mars/Olympus" })).toThrow("is not a time zone");
  expect(() => schedule("* * * * *", { missed: "some" })).toThrow('"skip", "latest" or "all"');
  const read = (cron) => watch(cron, {}, "2027-01-01").read();
  await expect(read("0 25 * * *")).rejects.toThrow(/not a cron expression.*hour: 25/);
  await expect(read("2028-01-01T00:00:00")).rejects.toThrow("it is a date");
  await expect(read("0 0 30 2 *")).rejects.toThrow("no time in the future");
});
