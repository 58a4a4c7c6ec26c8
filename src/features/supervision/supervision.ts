import type { Caller } from "../../api/caller.js";
import type { Progress } from "../../api/gen/rigmesh/v1/queue.js";
import { isoTime } from "../../api/rpc.js";
import { ensure } from "../../base/collections.js";
import { KeyedMutex } from "../../base/mutex.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule } from "../../platform/timer/timer.js";
import type { ItemChange } from "../queue/item-store.js";
import type { ItemRow } from "../queue/tables.js";
import type { Seat } from "../seats/seat.js";
import { checkSeatSeen } from "../seats/seen.js";
import { policyOf } from "../seats/spec/supervision.js";
import { Accounts } from "./accounts.js";
import { SupervisionAlerts } from "./alerts.js";
import { conditionOf, troubleOf } from "./condition.js";
import type { Dependencies, Wait, WaitSource } from "./context.js";
import { interruptSeat } from "./interrupt.js";
import { offerItems } from "./pool-supervisor.js";
import { progressOf } from "./progress.js";
import { SeatRecords, type Stored } from "./records.js";
import { onSeatsRemoved } from "./removal.js";
import { ReplicaReports } from "./replica-reports.js";
import { SeatSupervisor } from "./seat-supervisor.js";
import type { Limit, SeatView } from "./state.js";
import type { BriefItem } from "./work.js";

/** Changes to items are looked at this late, so that a stream of them costs few decisions. */
const SETTLE_MS = 100;

/** Keeps a supervisor for each seat and pool that needs one, and wakes it when something that it decides from changes. */
export class Supervision {
  /** Other features name here what an item or a seat waits for. */
  readonly waits: WaitSource[] = [];
  /**
   * Other features say here, from memory, why a seat is to be sent nothing. Such a seat is neither prompted nor
   * reminded. Call `recheck` when that changes.
   */
  readonly holds: Array<(seat: Seat) => string | undefined> = [];
  readonly accounts: Accounts;
  readonly records: SeatRecords;
  readonly seatAlerts: SupervisionAlerts;
  readonly #seats = new Map<string, { seat: Seat; supervisor: SeatSupervisor; shown?: string }>();
  readonly #pools = new Map<string, Schedule>();
  readonly #reports: ReplicaReports;
  readonly #interrupting = new KeyedMutex();
  #stopped = false;

  constructor(
    readonly parts: Dependencies,
    stored: Stored,
  ) {
    const { seats, itemStore } = parts;
    const { registry, monitor } = seats;
    this.accounts = new Accounts(parts.store, itemStore.mesh, stored.limits);
    this.records = new SeatRecords(stored.records);
    this.seatAlerts = new SupervisionAlerts(this);
    this.#reports = new ReplicaReports(this);
    itemStore.remoteReplicas.on("change", (pool) => {
      this.#poolOf(pool)?.scan();
      if (itemStore.counts.count("pending", pool) > 0)
        for (const { name } of registry.replicas(pool)) this.recheck(name);
    });
    registry.gate = { hold: (seat) => this.#hold(seat), beforeDelivery: (seat) => this.#catchUp(seat) };
    monitor.conditionOf = (name) => conditionOf(this, name);
    monitor.troubleOf = (name) => troubleOf(this, name);
    monitor.on("change", (name) => this.recheck(name));
    this.accounts.on("change", (account) => {
      for (const [name, { seat }] of this.#seats) if (policyOf(seat.plan).account === account) this.recheck(name);
    });
    itemStore.onChange.push((tx, changes) => {
      if (this.#seats.size + this.#pools.size > 0) tx.afterCommit(() => this.#itemsChanged(changes));
    });
    itemStore.messages.messageStore.on("arrive", (name) => {
      if (this.limitOn(name)?.until === null) this.recheck(name);
    });
    // First, so that what a pool takes back is never an orphan.
    registry.onSave.unshift((tx, rig, record) => {
      tx.afterCommit(() => {
        for (const { name } of record?.plan.seats ?? []) this.recheck(name);
      });
      return onSeatsRemoved(tx, this, rig, record);
    });
  }

  start(): void {
    for (const { name } of this.parts.seats.registry.all()) this.recheck(name);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    const schedules = [...this.#seats.values()].map(({ supervisor }) => supervisor.schedule);
    await Promise.all([this.#reports, ...schedules, ...this.#pools.values()].map((schedule) => schedule.stop()));
  }

  /** Has the seat decided about again, soon. */
  recheck(name: string): void {
    this.#ensureSupervisor(name)?.schedule.scan();
  }

  /** The same now. */
  async check(name: string): Promise<void> {
    const supervisor = this.#ensureSupervisor(name);
    supervisor?.schedule.dueAt(await supervisor.check(true));
  }

  /** Ends the seat's turn and its command. `text` is then the next thing that it reads. */
  interrupt(name: string, caller: Caller, text: string | undefined): Promise<boolean> {
    const { registry, monitor } = this.parts.seats;
    const seat = registry.requireSeat(name);
    return this.#interrupting
      .run(name, async () => {
        await checkSeatSeen(monitor, name, caller);
        return interruptSeat(this.parts, seat, caller, text);
      })
      .finally(() => setImmediate(() => registry.gateChanged(name)));
  }

  /** Ends the turn of a seat that one of `holds` has begun to hold. When the hold ends, it is told to go on, once. */
  async pause(name: string, reason: string): Promise<void> {
    const { store, seats } = this.parts;
    const seat = seats.registry.seat(name);
    this.recheck(name);
    if (!seat?.control || (await seat.activity()) === "idle") return;
    await store.write((tx) => {
      tx.emit("supervision.paused", name, { reason });
      return this.records.change(tx, name, (record) => ({
        ...record,
        resume: { cause: "hold", since: tx.now, at: 0 },
      }));
    });
    await seat.control?.interrupt();
  }

  progressOf(item: ItemRow): Promise<Progress | undefined> {
    return progressOf(this, item);
  }

  supervisor(name: string): SeatSupervisor | undefined {
    return this.#seats.get(name)?.supervisor;
  }

  limitOn(name: string): Limit | undefined {
    const plan = this.parts.seats.registry.seat(name)?.plan;
    const policy = plan && policyOf(plan);
    return policy?.watched ? this.accounts.limitOf(policy.account, this.parts.store.clock.now()) : undefined;
  }

  otherHold(seat: Seat): string | undefined {
    return this.holds.map((hold) => hold(seat)).find(Boolean);
  }

  namedWait(item: Pick<BriefItem, "id" | "sourceSeat" | "tags">, seat: string): Wait | undefined {
    return this.waits.map((source) => source.forItem?.(item.id) ?? source.forSeat?.(seat, item)).find(Boolean);
  }

  /** Whether the seat could begin an item now. */
  isAble(name: string): boolean {
    const { trouble, resume } = this.records.get(name);
    return this.parts.seats.registry.blocker(name) === undefined && !trouble && !resume;
  }

  exitOf({ plan, pane }: Seat): SeatView["exit"] {
    if (!this.parts.seats.lifecycle.hasRunHere(plan.name)) return "unstarted";
    return pane?.row.exitCode === 0 ? "clean" : "crashed";
  }

  /** A seat whose claims have all gone to another has nothing to go on with when its limit ends. */
  async relieved(tx: Transaction, { plan }: Seat, moved: BriefItem[]): Promise<void> {
    if (moved.length === 0) return;
    await this.records.change(tx, plan.name, (record) =>
      record.resume ? { ...record, resume: { ...record.resume, moved: true } } : record,
    );
  }

  /** Passes on what a decision has changed: whether messages may go, what the seat shows, and what its pool can do. */
  decided(seat: Seat): void {
    const { registry, monitor } = this.parts.seats;
    const { name, pool } = seat.plan;
    const entry = this.#seats.get(name);
    const shown = JSON.stringify([this.#hold(seat), conditionOf(this, name), troubleOf(this, name), this.isAble(name)]);
    if (entry && entry.shown !== shown) {
      const others = entry.shown !== undefined && pool !== undefined ? registry.replicas(pool) : [];
      entry.shown = shown;
      registry.gateChanged(name);
      monitor.emit("change", name, monitor.stateOf(name));
      if (pool !== undefined && this.parts.itemStore.counts.count("pending", pool) > 0)
        for (const other of others) this.recheck(other.name);
    }
    if (pool !== undefined) this.#poolOf(pool)?.scan();
  }

  #ensureSupervisor(name: string): SeatSupervisor | undefined {
    const seat = this.parts.seats.registry.seat(name);
    const known = this.#seats.get(name);
    // One that is no longer supervised keeps its supervisor, which clears what it had raised.
    if (known && known.seat === seat) return known.supervisor;
    void known?.supervisor.schedule.stop();
    this.#seats.delete(name);
    if (!seat || this.#stopped) return undefined;
    const { watched, restart } = policyOf(seat.plan);
    if (!watched && restart === "never") return undefined;
    const supervisor = new SeatSupervisor(this, seat);
    this.#seats.set(name, { seat, supervisor });
    return supervisor;
  }

  #poolOf(pool: string): Schedule | undefined {
    const { timer, store, itemStore } = this.parts;
    if (this.#stopped || !itemStore.member(pool)?.watched) return undefined;
    const offer = (): Promise<number | undefined> => store.write((tx) => offerItems(tx, this, pool));
    return ensure(this.#pools, pool, () => timer.schedule(`offers of ${pool}`, offer));
  }

  #itemsChanged(changes: ItemChange[]): void {
    const { store, seats, itemStore } = this.parts;
    const names = new Set<string | null | undefined>();
    for (const { before, after } of changes) {
      if (after.host === itemStore.self || after.follower)
        names.add(after.destination).add(after.claimedBy).add(before?.claimedBy);
      if (after.sourceHost === itemStore.self) names.add(after.sourceSeat);
    }
    for (const name of names) {
      if (!name) continue;
      const pool = this.#pools.get(name);
      pool?.scan();
      for (const one of pool ? seats.registry.replicas(name) : [{ name }]) {
        const entry = this.#seats.get(one.name);
        if (entry?.seat.entry.watched) entry.supervisor.schedule.dueAt(store.clock.now() + SETTLE_MS);
      }
    }
  }

  #hold(seat: Seat): string | undefined {
    if (this.#interrupting.isLocked(seat.plan.name)) return "the seat is being interrupted";
    const limit = this.limitOn(seat.plan.name);
    if (!limit) return this.otherHold(seat);
    return `the seat is at its usage limit${limit.until === null ? "" : ` until ${isoTime(limit.until)}`}`;
  }

  /** A limit that the last message met must hold the next, though the monitor has yet to look. */
  async #catchUp({ plan, entry, control }: Seat): Promise<void> {
    if (!entry.watched || !control) return;
    const { turn } = await control.signals();
    if (turn?.outcome === "limited" && turn.at !== this.records.get(plan.name).turnAt) await this.check(plan.name);
  }
}
