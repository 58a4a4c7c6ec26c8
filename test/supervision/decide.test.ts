import fc from "fast-check";
import { expect, test } from "vitest";
import { decide, MOST_BRIEFINGS } from "../../src/features/supervision/decide.js";
import { decideOffers } from "../../src/features/supervision/offers.js";
import { NEW_RECORD } from "../../src/features/supervision/state.js";
import { extendLimit } from "../../src/features/supervision/turns.js";

const MINUTE = 60_000;
const POLICY = {
  restart: "on-failure",
  watched: true,
  idleAfterMs: 5 * MINUTE,
  silentAfterMs: 30 * MINUTE,
  account: "a",
};
const OUTCOMES = ["completed", "interrupted", "limited", "signed_out", "context_full", "failed"];

/** A seat and its node. Only what is stored passes from one decision to the next, as after a kill. */
class World {
  now = 1e12;
  record = NEW_RECORD;
  log = [];
  #ids = 0;

  constructor(fallback) {
    const signals = { progressAt: this.now, reset: { at: this.now, cause: "started" } };
    const policy = { ...POLICY, fallback };
    const seat = { status: "running", exit: "crashed", launchId: "0", activity: "idle", since: this.now };
    this.view = { ...seat, policy, signals, limit: undefined, held: false, mail: "none", items: [] };
    this.settle();
  }

  set(changes, signals = {}) {
    Object.assign(this.view, { since: ++this.now, ...changes, signals: { ...this.view.signals, ...signals } });
  }

  begin() {
    if (this.view.status === "running") this.set({ activity: "running" }, { progressAt: this.now });
  }

  end({ outcome, resetIn }) {
    if (this.view.status !== "running") return;
    const resetsAt = resetIn === null ? undefined : this.now + resetIn;
    this.set({ activity: "idle" }, { progressAt: this.now, turn: { at: this.now + 1, outcome, resetsAt } });
    this.log.push({ do: "ended", outcome, at: this.now });
  }

  crash() {
    this.set({ status: "exited", activity: "unknown" });
  }

  compacted() {
    this.set({}, { reset: { at: this.now + 1, cause: "compacted" } });
  }

  give(claimed) {
    const item = { id: `item-${++this.#ids}`, claimed, changedAt: this.now, waits: false, movable: true, mine: true };
    this.view.items.push(item);
  }

  finish() {
    this.view.items.shift();
    this.log.push({ do: "finished" });
  }

  /** Moves the clock, deciding only when a decision said that one is due. */
  pass(ms, afterEach = () => {}) {
    const end = this.now + ms;
    while (this.decision.dueAt <= end) {
      this.now = Math.max(this.now, this.decision.dueAt);
      this.settle();
      afterEach();
    }
    this.now = Math.max(this.now, end);
  }

  settle() {
    for (let round = 0; round === 0 || this.decision.actions.length > 0; round++) {
      expect(round).toBeLessThan(5);
      if ((this.view.limit?.until ?? Number.POSITIVE_INFINITY) <= this.now) this.view.limit = undefined;
      this.decision = decide(this.record, this.view, this.now);
      this.record = JSON.parse(JSON.stringify(this.decision.record));
      for (const action of this.decision.actions) this.#carryOut(action);
    }
    expect(this.decision.dueAt).toBeGreaterThan(this.now);
  }

  #carryOut(action) {
    const { view, now } = this;
    this.log.push({ ...action, at: now, limited: view.limit !== undefined });
    if (action.do === "limit") view.limit = extendLimit(view.limit, action.until, now);
    if (action.do === "lift") view.limit = undefined;
    if (action.do === "compact") this.compacted();
    if (action.do === "fall-back") view.items = [];
    if (action.do === "restart") {
      const launch = { status: "running", activity: "idle", launchId: String(now) };
      this.set(launch, { turn: undefined, reset: { at: now + 1, cause: "resumed" } });
    }
  }
}

const ending = fc.record({
  outcome: fc.constantFrom(...OUTCOMES),
  resetIn: fc.constantFrom(null, -1000, 1000, 60 * MINUTE, 600 * MINUTE),
});
const step = fc.oneof(
  fc.tuple(fc.constantFrom("begin", "crash", "compacted", "finish")),
  fc.tuple(fc.constant("give"), fc.boolean()),
  { weight: 2, arbitrary: fc.tuple(fc.constant("end"), ending) },
  { weight: 2, arbitrary: fc.tuple(fc.constant("pass"), fc.constantFrom(500, 5000, 6 * MINUTE, 90 * MINUTE)) },
);
const world = fc
  .tuple(fc.constantFrom(undefined, "dev-other@rig"), fc.array(step, { maxLength: 40, size: "max" }))
  .map(([fallback, steps]) => () => {
    const made = new World(fallback);
    for (const [method, argument] of steps) {
      made[method](argument);
      made.settle();
    }
    return made;
  });

const isPrompt = (entry) => entry.do === "prompt" || entry.do === "remind";
const inTenMinutes = (entries) =>
  Math.max(
    0,
    ...entries.map(({ at }) => entries.filter((other) => other.at <= at && other.at > at - 10 * MINUTE).length),
  );

test("whatever happens, nothing is sent during a limit, and every kind of prompt keeps to its bound", () => {
  fc.assert(
    fc.property(world, (make) => {
      const { log } = make();
      const done = (what) => log.filter((entry) => entry.do === what);
      expect(log.filter((entry) => isPrompt(entry) && entry.limited)).toEqual([]);
      expect(inTenMinutes(done("restart"))).toBeLessThanOrEqual(3);
      expect(inTenMinutes(done("prompt").filter(({ reset }) => reset))).toBeLessThanOrEqual(MOST_BRIEFINGS);
      const told = done("tell-source").map(({ item }) => item);
      expect(new Set(told).size).toBe(told.length);
      const named = new Set();
      for (const { do: what, items } of log) {
        if (what === "finished" || what === "fall-back") named.clear();
        if (what !== "remind") continue;
        expect(items.some((id) => !named.has(id))).toBe(true);
        for (const id of items) named.add(id);
      }
      const limits = done("ended").filter(({ outcome }) => outcome === "limited");
      expect(done("prompt").filter(({ cause }) => cause === "limit").length).toBeLessThanOrEqual(limits.length);
    }),
    { numRuns: 300 },
  );
});

test("however an agent keeps ending its turns, the prompts stop, and any item that it still has is in an alert", () => {
  fc.assert(
    fc.property(world, ending, (make, always) => {
      const made = make();
      const from = made.log.length;
      let answered = made.log.findLastIndex(isPrompt);
      const obey = () => {
        for (let last = made.log.findLastIndex(isPrompt); last > answered; last = made.log.findLastIndex(isPrompt)) {
          answered = last;
          made.end(always);
          made.settle();
          expect(made.log.slice(from).filter(isPrompt).length).toBeLessThan(10);
        }
      };
      if (made.view.activity === "running") made.end(always);
      made.settle();
      obey();
      made.pass(7 * 24 * 60 * MINUTE, obey);
      const { decision, record, view } = made;
      expect(decision.dueAt).toBe(Number.POSITIVE_INFINITY);
      if (view.items.length > 0) expect(decision.alert || record.stuck[0] || record.restartAt === "never").toBeTruthy();
    }),
    { numRuns: 300 },
  );
});

test("the time for which a seat waited, as for a merge, is not counted as idle", () => {
  const made = new World();
  made.give(true);
  const remindersAfter = (waits, ms) => {
    made.view.items[0].waits = waits;
    made.settle();
    made.pass(ms);
    return made.log.filter((entry) => entry.do === "remind").length;
  };
  expect(remindersAfter(true, 60 * MINUTE)).toBe(0);
  expect(remindersAfter(false, 5 * MINUTE - 1)).toBe(0);
  expect(remindersAfter(false, 1)).toBe(1);
  remindersAfter(true, 60 * MINUTE);
  remindersAfter(false, MINUTE);
  expect(made.record.stuck).toEqual([]);
});

test("an agent that is still starting is not idle, unless it never gets ready", () => {
  const made = new World();
  made.view.policy.idleAfterMs = 3000;
  made.set({ activity: "unknown" });
  made.give(true);
  made.settle();
  made.pass(MINUTE);
  expect(made.log).toEqual([]);
  made.pass(MINUTE);
  expect(made.record.stuck).toEqual(["item-1"]);
});

test("messages that fail on a full context use up no try, so it is still compacted", () => {
  const made = new World();
  made.give(true);
  for (let message = 0; message < 6; message++) {
    made.end({ outcome: "context_full", resetIn: null });
    made.begin();
    made.settle();
  }
  made.end({ outcome: "context_full", resetIn: null });
  made.settle();
  expect(made.log.slice(-2)).toMatchObject([{ do: "compact" }, { do: "prompt", cause: "compacted" }]);
});

test("a turn that hangs raises its alert while the seat is held, as for a move", () => {
  const made = new World();
  made.begin();
  made.set({ held: true });
  made.settle();
  made.pass(31 * MINUTE);
  expect(made.decision.alert).toMatchObject({ code: "seat.stalled" });
});

test("a pool's item is offered to each able replica at most once, and never left while one that is idle has not seen it", () => {
  const replica = fc.record({ able: fc.boolean(), idle: fc.boolean(), hasClaim: fc.boolean(), ended: fc.boolean() });
  const round = fc.record({ replicas: fc.array(replica, { minLength: 3, maxLength: 3 }), waitMs: fc.nat(2000) });
  fc.assert(
    fc.property(fc.array(round, { maxLength: 20 }), (rounds) => {
      let [offers, now] = [[], 1];
      const view = (replicas) => ({ pending: [{ id: "x", from: 0 }], claimed: [], replicas, claimTimeoutMs: 1000 });
      for (const { replicas, waitMs } of rounds) {
        now += waitMs + 1;
        const seen = replicas.map(({ ended, ...rest }, seat) => ({
          seat: `${seat}`,
          turnAt: ended ? now - 1 : 0,
          ...rest,
        }));
        const decision = decideOffers(offers, view(seen), now);
        const free = seen.filter(({ able, idle, hasClaim }) => able && idle && !hasClaim).map(({ seat }) => seat);
        ({ offers } = decision);
        for (const { seat } of decision.added) expect(free).toContain(seat);
        expect(new Set(offers.map(({ seat }) => seat)).size).toBe(offers.length);
        if (free.some((seat) => !offers.some((offer) => offer.seat === seat)))
          expect(decision.dueAt).toBeLessThanOrEqual(now + 1000);
      }
    }),
  );
});
