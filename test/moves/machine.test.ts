import fc from "fast-check";
import { expect, test } from "vitest";
import { RigError } from "../../src/api/errors.js";
import { advance, afterCancel, afterResult, afterStart, TARGET_WAIT_MS } from "../../src/features/moves/machine.js";

class Crash extends Error {}

/** Two hosts, one seat, and a link. `work` counts what the seat has done, and stands for its conversation and its files. */
class World {
  now = 0;
  done = 0;
  isUp = true;
  fits = true;
  busy = false;
  /** How many more effects pass before the node dies, or before one is done but reported as failed. */
  fault = undefined;
  hosts = { a: this.#host("a", "b"), b: this.#host("b", "a") };

  constructor() {
    Object.assign(this.hosts.a, { owns: true, running: true, work: 0 });
  }

  #host(id, peer) {
    return {
      id,
      peer,
      owns: false,
      running: false,
      work: undefined,
      epoch: 0,
      moves: new Map(),
      outbox: [],
      notices: 0,
    };
  }

  get all() {
    return Object.values(this.hosts);
  }

  steps(host) {
    let isDead = false;
    const effect =
      (work) =>
      async (...args) => {
        const strikes = this.fault && this.fault.after-- === 0 ? this.fault.kind : undefined;
        if (strikes === "crash") isDead = true;
        if (isDead) throw new Crash();
        const result = work(...args);
        this.check();
        if (strikes) throw new RigError(strikes, "It failed.", "");
        return result;
      };
    const save = (move, next, also) => {
      if (host.moves.get(move.id)?.step !== move.step) return;
      if (next) host.moves.set(move.id, next);
      else host.moves.delete(move.id);
      also?.();
    };
    return {
      now: () => this.now,
      save: effect(save),
      busySeats: effect(() => (this.busy ? ["seat"] : [])),
      stop: effect(() => Object.assign(host, { running: false })),
      offer: effect(({ id }) => {
        if (!this.isUp) throw new RigError("host_unreachable", "It is down.", "");
        if (!this.fits) throw new RigError("uncommitted_changes", "It does not fit.", "");
        return { id, work: host.work, epoch: host.epoch + 1 };
      }),
      handOver: effect((move, handover) =>
        save(move, { ...move, step: "sent" }, () => {
          Object.assign(host, { owns: false, epoch: handover.epoch });
          host.outbox.push({ handover }, { start: move.id });
        }),
      ),
      clearUp: effect(() => host.owns || Object.assign(host, { work: undefined })),
      unpack: effect(({ handover }) => Object.assign(host, { work: handover.work })),
      welcome: effect((move) => save(move, { ...move, step: "starting" }, () => host.notices++)),
      start: effect(() => {
        host.running = true;
        return [];
      }),
      isFetching: effect(() => !this.isUp),
      confirm: effect((move) => save(move, undefined, () => host.outbox.push({ result: move.id }))),
    };
  }

  async advance(host) {
    for (const move of [...host.moves.values()]) await advance(move, this.steps(host)).catch(() => {});
    this.fault = undefined;
  }

  deliver(from, isAcknowledged) {
    const [record] = from.outbox;
    const to = this.hosts[from.peer];
    if (!record || !this.isUp) return;
    const { handover, start, result } = record;
    const next = start
      ? afterStart(to.moves.get(start), this.now)
      : result && afterResult(to.moves.get(result), [], this.now);
    if (next) to.moves.set(next.id, next);
    if (handover?.epoch > to.epoch) {
      Object.assign(to, { owns: true, epoch: handover.epoch });
      to.moves.set(handover.id, { id: handover.id, side: "target", step: "receiving", handover });
    }
    if (isAcknowledged) from.outbox.shift();
  }

  ask(now) {
    const host = this.all.find(({ owns }) => owns);
    if (!host || [...host.moves.values()].some(({ step }) => step !== "leaving")) return;
    const id = `move-${++this.now}`;
    host.moves.set(id, { id, side: "source", step: "waiting", since: this.now, now });
  }

  cancel(host) {
    for (const move of host.moves.values()) host.moves.set(move.id, afterCancel(move, this.now) ?? move);
  }

  check() {
    const running = this.all.filter((host) => host.running);
    expect(this.all.filter(({ owns }) => owns).length).toBeLessThanOrEqual(1);
    for (const host of running) expect(host).toMatchObject({ owns: true, work: this.done });
    expect(this.all.map(({ work }) => work)).toContain(this.done);
  }
}

const side = fc.constantFrom("a", "b");
const fault = fc.record({ after: fc.nat(4), kind: fc.constantFrom("crash", "database_unavailable", "internal") });
const action = (weight, ...inputs) => {
  const act = inputs.pop();
  return {
    weight,
    arbitrary: fc
      .tuple(...inputs)
      .map((given) =>
        Object.assign((world) => act(world, ...given), { toString: () => `${act} ${JSON.stringify(given)}` }),
      ),
  };
};
const actions = fc.oneof(
  action(8, side, fc.option(fault, { freq: 2 }), (world, host, given) => {
    world.fault = given && { ...given };
    return world.advance(world.hosts[host]);
  }),
  action(8, side, fc.boolean(), (world, host, isAcknowledged) => world.deliver(world.hosts[host], isAcknowledged)),
  action(3, fc.boolean(), (world, now) => world.ask(now)),
  action(1, side, (world, host) => world.cancel(world.hosts[host])),
  action(2, fc.nat(3), fc.nat(3), fc.nat(3), (world, up, fits, busy) =>
    Object.assign(world, { isUp: up > 0, fits: fits > 0, busy: busy === 0 }),
  ),
  action(1, (world) => Object.assign(world, { now: world.now + TARGET_WAIT_MS })),
  action(2, (world) => {
    for (const host of world.all) if (host.running) host.work = ++world.done;
  }),
);

test("through crashes, lost answers and cut links, a seat never runs twice, and ends up running once with all its work", async () => {
  let arrivals = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(actions, { maxLength: 150, size: "max" }), async (history) => {
      const world = new World();
      for (const act of history) {
        await act(world);
        world.check();
      }
      Object.assign(world, { isUp: true, fits: true, busy: false });
      for (let round = 0; round < 12; round++)
        for (const host of world.all) {
          await world.advance(host);
          world.deliver(host, true);
        }
      expect(world.all.filter(({ running }) => running)).toHaveLength(1);
      expect(world.all.flatMap(({ moves, outbox }) => [...moves.values(), ...outbox])).toEqual([]);
      // Each arrival told the agent once.
      expect(world.hosts.a.notices + world.hosts.b.notices).toBe(Math.max(...world.all.map(({ epoch }) => epoch)));
      arrivals += world.hosts.a.notices;
    }),
    { numRuns: 150 },
  );
  expect(arrivals).toBeGreaterThan(20);
});
