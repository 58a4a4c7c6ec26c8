import { EventEmitter } from "node:events";
import { eq } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { type ErrorCode, RigError } from "../../api/errors.js";
import { parseSeat } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { nearest } from "../../base/nearest.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { TmuxUnresponsive } from "../../platform/tmux/health.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import type { Layouts } from "../layouts/layouts.js";
import type { Delivery, DeliveryOutcome, SeatDirectory, SeatEntry } from "./directory.js";
import { requireOperator } from "./operator.js";
import type { Runtimes } from "./runtimes/registry.js";
import { Seat, type SeatObserver } from "./seat.js";
import type { RigPlan } from "./spec/plan.js";
import { type RigRecord, rigs } from "./tables.js";

const MOST_CHOICES = 10;

function unknown(code: ErrorCode, message: string, typed: string, known: string[]): RigError {
  const near = nearest(typed, known);
  const choices = near.length > 0 ? near : known.slice(0, MOST_CHOICES);
  let hint = `There ${known.length === 1 ? "is" : "are"} ${choices.join(", ")}; \`rig ps --nodes -A\` lists every seat.`;
  if (near.length > 0) hint = `Did you mean ${near.join(" or ")}?`;
  if (known.length === 0)
    hint = "This host has no rig yet. Start one with `rig up FILE`, or name another host with --host.";
  return new RigError(code, message, hint, { choices });
}

/** How a layer above keeps messages from a seat that could take them. */
export interface DeliveryGate {
  /** Why they must wait. Call `gateChanged` when that may have changed. */
  hold(seat: Seat): string | undefined;
  /** Brings `hold` up to date, just before a message is handed over. */
  beforeDelivery(seat: Seat): Promise<void>;
}

interface SeatEvents {
  /** A seat has appeared or gone, or may have become able to take a delivery. */
  change: [seat: string];
  /** A seat's activity may have changed, with no output to show it. */
  activity: [seat: string, urgent?: boolean | undefined];
  /** A person has given a seat's agent a prompt. */
  prompt: [seat: string];
}

/** The rigs and seats of this host, in memory, kept equal to the `rigs` table. */
export class SeatRegistry extends EventEmitter<SeatEvents> implements SeatDirectory {
  /** Called inside the transaction that stores or deletes a rig, while this still has the seats from before. */
  readonly onSave: Array<(tx: Transaction, rig: string, record: RigRecord | undefined) => Promise<void>> = [];
  gate: DeliveryGate | undefined;
  private readonly records = new Map<string, RigRecord>();
  private readonly seats = new Map<string, Seat>();
  private closed = false;
  private readonly observer: SeatObserver = {
    changed: (seat) => this.emit("change", seat.plan.name),
    activityChanged: (seat, urgent) => this.emit("activity", seat.plan.name, urgent),
    prompted: (seat) => this.emit("prompt", seat.plan.name),
    failed: (seat, err) => this.log.error({ err, seat: seat.plan.name }, "a seat's startup steps failed"),
    statusChanged: (seat) => {
      if (this.closed) return;
      const { status, plan } = seat;
      const data = { runtime: plan.runtime, ...(status === "exited" && { reason: seat.ending }) };
      this.store
        .write((tx) => tx.emit(`seat.${status}`, plan.name, data))
        .catch((err) => this.log.warn({ err, seat: plan.name }, "a seat's event was not stored"));
    },
  };

  constructor(
    private readonly home: string,
    private readonly store: Store,
    private readonly tmux: TmuxServer,
    private readonly log: Log,
    readonly runtimes: Runtimes,
    readonly layouts: Layouts,
  ) {
    super();
    layouts.hasPlainRig = (name) => this.records.has(name) && !this.records.get(name)?.plan.part;
  }

  /** Reads the rigs, and finds the seats that outlived the last node. */
  async load(): Promise<void> {
    const read = (): Promise<void> =>
      this.store.write(async (tx) => {
        const stored = indexBy(await tx.db.select().from(rigs), (record) => record.name);
        tx.afterCommit(() => {
          for (const name of new Set([...this.records.keys(), ...stored.keys()])) {
            this.apply(name, stored.get(name), stored.get(name)?.up ?? false);
          }
        });
      });
    await read();
    // A save whose answer was lost may have landed.
    this.store.on("recover", () => read().catch((err) => this.log.warn({ err }, "the rigs could not be read again")));
    this.tmux.on("recover", () => this.refresh().catch((err) => this.log.error({ err }, "tmux cannot be reached")));
    await this.refresh().catch((err) => {
      this.log.error({ err }, "tmux cannot be reached");
      if (!(err instanceof TmuxUnresponsive)) return;
      for (const seat of this.seats.values()) if (seat.status === "exited") seat.lookedFor(err);
    });
  }

  /** For reports, which give the last known state while tmux does not answer. */
  async refreshIfResponsive(rig?: string): Promise<void> {
    await this.refresh(rig).catch((error) => {
      if (!(error instanceof TmuxUnresponsive)) throw error;
    });
  }

  /** Catches up with tmux, which reports some changes up to a second late. */
  async refresh(rig?: string): Promise<void> {
    if (!this.allRigs().some((record) => record.up)) return;
    // Only a known rig's name is sure to be safe in a tmux format.
    const only = rig !== undefined && this.rig(rig) ? rig : undefined;
    for (const pane of await this.tmux.refresh(only && `@${only}`)) {
      const seat = this.seats.get(pane.row.name);
      if ((seat?.status === "exited" || seat?.unreachable) && !seat.pane) void seat.occupy(pane);
    }
    for (const seat of only ? this.seatsOf(only) : this.seats.values()) seat.lookedFor(undefined);
  }

  /** Stores a rig, or deletes it if there is no `record`. Seats that it loses must have been stopped. */
  save(name: string, record: RigRecord | undefined): Promise<void> {
    return this.store.write(async (tx) =>
      this.stage(tx, name, record?.plan.part ? await this.withMoves(tx, record) : record),
    );
  }

  /** A seat or the home may have come or gone since the record was made. */
  private async withMoves(tx: Transaction, record: RigRecord): Promise<RigRecord> {
    const layout = await this.layouts.read(tx, record.name);
    if (!layout || layout.stored.moves.length === 0) return record;
    const [stored] = await tx.db.select().from(rigs).where(eq(rigs.name, record.name));
    const isHere = (name: string): boolean => layout.hostOf(name) === this.layouts.self;
    const had = (plan: RigPlan | undefined, name: string): boolean =>
      plan?.seats.some((seat) => seat.name === name) ?? false;
    const kept = record.plan.seats.filter(
      ({ name }) => !layout.moveOf(name) || isHere(name) || had(stored?.plan, name),
    );
    const come = stored?.plan.seats.filter(
      ({ name }) => layout.moveOf(name) && isHere(name) && !had(record.plan, name),
    );
    const jobs = isHere(record.name)
      ? (record.plan.jobs ?? (layout.moveOf(record.name) && stored?.plan.jobs))
      : undefined;
    return { ...record, plan: { ...record.plan, seats: [...kept, ...(come ?? [])], jobs } };
  }

  async stage(tx: Transaction, name: string, record: RigRecord | undefined): Promise<void> {
    const wasUp = this.records.get(name)?.up ?? false;
    tx.delete(rigs, name);
    if (record) tx.insert(rigs, record);
    if (record?.up !== wasUp) tx.emit(record ? `rig.${record.up ? "up" : "down"}` : "rig.deleted", name);
    tx.afterCommit(() => this.apply(name, record, false));
    for (const hook of this.onSave) await hook(tx, name, record);
  }

  /** Ends the deliveries that wait for a busy agent, which could otherwise keep the node from stopping. */
  abandon(): void {
    for (const seat of this.seats.values()) seat.abandon();
  }

  close(): void {
    this.closed = true;
    for (const seat of this.seats.values()) seat.intend("stopped");
  }

  rig(name: string): RigRecord | undefined {
    return this.records.get(name);
  }

  requireRig(name: string, code: ErrorCode = "rig_not_found"): RigRecord {
    const record = this.records.get(name);
    if (record) return record;
    throw unknown(code, `There is no rig "${name}" on this host.`, name, [...this.records.keys()]);
  }

  allRigs(): RigRecord[] {
    return [...this.records.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** In the order of the rig's file. */
  seatsOf(rig: string): Seat[] {
    return this.records.get(rig)?.plan.seats.flatMap(({ name }) => this.seats.get(name) ?? []) ?? [];
  }

  seat(name: string): Seat | undefined {
    return this.seats.get(name);
  }

  requireSeat(name: string): Seat {
    const seat = this.seats.get(name);
    if (seat) return seat;
    const { rig } = parseSeat(name);
    if (!rig) {
      const all = [...this.seats.keys()];
      const meant = all.filter((known) => known.startsWith(`${name}@`) || known.endsWith(`@${name}`));
      const message = `"${name}" is not a seat's name, which is pod-member@rig.`;
      throw unknown("unknown_destination_rig", message, name, meant.length > 0 ? meant : all);
    }
    const layout = this.layouts.get(rig);
    const replicas = (layout ?? this).replicas(name).map((replica) => replica.name);
    if (replicas.length > 0) {
      const hint = `Name a replica, such as ${replicas[0]}, or give the pool an item with \`rig queue create --destination ${name}\`.`;
      const choices = replicas.slice(0, MOST_CHOICES);
      throw new RigError("unknown_destination_seat", `${name} is a pool of seats, not one seat.`, hint, { choices });
    }
    const elsewhere = layout?.hostOf(name);
    if (elsewhere) {
      const message = `${name} is on ${elsewhere}, not on ${this.layouts.self}.`;
      throw new RigError("unknown_destination_seat", message, `Name it as ${name}@${elsewhere}.`);
    }
    const names = (layout ?? this.requireRig(rig, "unknown_destination_rig").plan).seats.map((seat) => seat.name);
    throw unknown("unknown_destination_seat", `The rig ${rig} has no seat "${name}".`, name, names);
  }

  find(name: string): SeatEntry | undefined {
    return this.seats.get(name)?.entry;
  }

  replicas(pool: string): SeatEntry[] {
    return this.seatsOf(parseSeat(pool).rig).flatMap((seat) => (seat.plan.pool === pool ? seat.entry : []));
  }

  all(): SeatEntry[] {
    return [...this.seats.values()].map((seat) => seat.entry);
  }

  require(name: string): SeatEntry {
    return this.requireSeat(name).entry;
  }

  blocker(name: string): string | undefined {
    const seat = this.seats.get(name);
    return seat ? (seat.blocker ?? this.gate?.hold(seat)) : "the seat is no longer in a rig";
  }

  async deliver(name: string, delivery: Delivery): Promise<DeliveryOutcome> {
    const seat = this.seats.get(name);
    // A seat that cannot be asked is left to refuse the delivery itself.
    if (seat) await this.gate?.beforeDelivery(seat).catch(() => {});
    if (seat && !this.gate?.hold(seat)) return seat.deliver(delivery);
    return { status: "held", reason: this.blocker(name) ?? "" };
  }

  gateChanged(name: string): void {
    this.emit("change", name);
  }

  async wasDelivered(name: string, key: string): Promise<"yes" | "no" | "unknown"> {
    return this.seats.get(name)?.wasDelivered(key) ?? "unknown";
  }

  requireOperator(caller: Caller): Promise<void> {
    return requireOperator([...this.seats.values()], caller);
  }

  private apply(name: string, record: RigRecord | undefined, running: boolean): void {
    const plans = indexBy(record?.plan.seats ?? [], (plan) => plan.name);
    const lost = this.seatsOf(name).flatMap(({ plan }) => (plans.has(plan.name) ? [] : plan.name));
    const added = [...plans.keys()].filter((seat) => !this.seats.has(seat));
    if (record) this.records.set(name, record);
    else this.records.delete(name);
    for (const seat of lost) this.seats.delete(seat);
    for (const plan of plans.values()) {
      const seat = this.seats.get(plan.name);
      if (seat) seat.plan = plan;
      else this.seats.set(plan.name, new Seat(plan, running, this.observer, this.home, this.runtimes));
    }
    for (const seat of [...lost, ...added]) this.emit("change", seat);
  }
}
