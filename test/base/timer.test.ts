import { EventEmitter } from "node:events";
import { pino } from "pino";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Timer } from "../../src/platform/timer/timer.js";

const machine = vi.hoisted(() => ({ sleptMs: 0 }));
vi.mock("node:os", () => ({ uptime: () => (performance.now() + machine.sleptMs) / 1000 }));

const HOUR = 3_600_000;
beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** An owner with things due after these delays. */
function owner(...delays) {
  const state = { offset: 0, scans: 0, due: delays.map((delay) => Date.now() + delay) };
  const store = Object.assign(new EventEmitter(), { clock: { now: () => Date.now() + state.offset } });
  const timer = new Timer(store, pino({ level: "silent" }));
  const schedule = timer.schedule("test", async () => {
    state.scans++;
    state.due = state.due.filter((at) => at > store.clock.now());
    return state.due[0];
  });
  schedule.scan();
  return { state, store, schedule, timer };
}

test("runs the work at each due time and not between them, then holds no timer", async () => {
  const { state } = owner(250, 60_000);
  await vi.advanceTimersByTimeAsync(59_999);
  expect(state).toMatchObject({ scans: 2, due: [expect.any(Number)] });
  await vi.advanceTimersByTimeAsync(1);
  expect([state.scans, state.due, vi.getTimerCount()]).toEqual([3, [], 0]);
});

test("follows a clock that is set back and then corrected", async () => {
  const { state } = owner(4000);
  state.offset = -2 * HOUR;
  await vi.advanceTimersByTimeAsync(10_000);
  expect(state.due).toHaveLength(1);
  state.offset = 0;
  await vi.advanceTimersByTimeAsync(1000);
  expect(state.due).toEqual([]);
});

test("tells a sleep of the machine from a step of the clock, even before its next check", async () => {
  const { state, store, timer } = owner(24 * HOUR);
  await vi.advanceTimersByTimeAsync(10_000);
  state.offset = HOUR;
  await vi.advanceTimersByTimeAsync(10_000);
  expect(timer.wokeAt).toBe(0);
  machine.sleptMs += HOUR;
  const morning = store.clock.now();
  expect(timer.wokeAt).toBe(morning);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(timer.wokeAt).toBe(morning);
});

test("work that is in no hurry has the clock checked seldom, which is not taken for a sleep", async () => {
  const { state, timer } = owner();
  const work = vi.fn(async () => undefined);
  timer.schedule("patient", work, 10_000).dueAt(Date.now() + HOUR);
  await vi.advanceTimersByTimeAsync(30_000);
  state.offset = 2 * HOUR;
  await vi.advanceTimersByTimeAsync(9999);
  expect([work.mock.calls.length, timer.wokeAt]).toEqual([0, 0]);
  await vi.advanceTimersByTimeAsync(1);
  expect([work.mock.calls.length, timer.wokeAt]).toEqual([1, 0]);
});

test("scans again when the database is back, and never after it has stopped", async () => {
  const { state, store, schedule } = owner(HOUR);
  await vi.advanceTimersByTimeAsync(1);
  store.emit("recover");
  await vi.advanceTimersByTimeAsync(1);
  await schedule.stop();
  await vi.advanceTimersByTimeAsync(2 * HOUR);
  expect([state.scans, vi.getTimerCount()]).toEqual([2, 0]);
});
