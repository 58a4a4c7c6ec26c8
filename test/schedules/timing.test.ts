import fc from "fast-check";
import { expect, test } from "vitest";
import { cronFault, dueTimes, nextDue } from "../../src/platform/timer/timing.js";
import "../support/seed.js";

const paris = (cron) => ({ cron, timezone: "Europe/Paris" });
const after = (timing, from, count) =>
  dueTimes(timing, nextDue(timing, Date.parse(from)), count).map((time) => new Date(time).toISOString().slice(5, 16));

test("a time of day comes once on the day that skips it, and once on the day that repeats it", () => {
  expect(after(paris("30 2 * * *"), "2027-03-27T00:00Z", 3)).toEqual(["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
  expect(after(paris("30 2 * * *"), "2027-10-30T00:00Z", 3)).toEqual(["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
  expect(after(paris("30 2 * * *"), "2027-10-31T01:10Z", 1)).toEqual(["11-01T01:30"]);
});

test("an hourly line stays hourly through both changes", () => {
  expect(after(paris("0 * * * *"), "2027-03-27T23:30Z", 3)).toEqual(["03-28T00:00", "03-28T01:00", "03-28T02:00"]);
  expect(after(paris("0 * * * *"), "2027-10-30T23:30Z", 3)).toEqual(["10-31T00:00", "10-31T01:00", "10-31T02:00"]);
});

test("the next time is always later, around the changes of any zone", () => {
  const changes = [
    ["Europe/Paris", "2027-03-28T01:00Z"],
    ["Europe/Paris", "2027-10-31T01:00Z"],
    ["America/Santiago", "2027-04-04T03:00Z"],
    ["America/Santiago", "2027-09-05T04:00Z"],
    ["Australia/Lord_Howe", "2027-04-03T15:00Z"],
    ["Australia/Lord_Howe", "2027-10-02T15:30Z"],
  ];
  const lines = fc.constantFrom(
    "* * * * *",
    "*/20 * * * *",
    "0 0 * * *",
    "45 1 * * *",
    "15,45 2,3 * * *",
    "30 23 * * *",
  );
  fc.assert(
    fc.property(
      fc.constantFrom(...changes),
      lines,
      fc.integer({ min: -7.2e6, max: 7.2e6 }),
      ([timezone, at], cron, ms) => {
        const now = Date.parse(at) + ms;
        const waitMs = nextDue({ cron, timezone }, now) - now;
        expect(waitMs).toBeGreaterThan(0);
        expect(waitMs).toBeLessThanOrEqual(25 * 3.6e6);
      },
    ),
  );
});

test("an interval keeps its step, however many were missed", () => {
  expect(nextDue({ every: "10s" }, 1_000_000, 5000)).toBe(1_005_000);
  expect(nextDue({ every: "10s" }, 5000, 5000)).toBe(15_000);
});

test.each(["61 * * * *", "* * *", "0 0 30 2 *", "2027-01-01T00:00:00", "@reboot"])("%s is refused", (line) => {
  expect(cronFault(line, "UTC")).toBeTruthy();
});
