import { and, asc, isNull, sql } from "drizzle-orm";
import type { SeatSummary } from "../../api/gen/rigmesh/v1/seats.js";
import type { UsageReport } from "../../api/gen/rigmesh/v1/usage.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../../platform/store/store.js";
import type { Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import { otherHostsOf } from "../layouts/other-hosts.js";
import type { ItemChange, ItemStore } from "../queue/item-store.js";
import { COPY_URGENCY, items } from "../queue/tables.js";
import type { Seats } from "../seats/seats.js";
import { hasBudget } from "./breach.js";
import { BudgetSync } from "./budget-sync.js";
import { Budgets } from "./budgets.js";
import { midnightBefore } from "./calendar.js";
import { add, type Figures, NOTHING, toSum } from "./figures.js";
import { HeldItems } from "./held-items.js";
import { SeatMeter } from "./seat-meter.js";
import { usageCursors } from "./tables.js";
import { type Dimension, dayTotals, MOST_ROWS, totalsSince } from "./totals.js";
import { UsageStore } from "./usage-store.js";

const MOST_ITEMS = 1000;

export interface UsageParts {
  home: string;
  store: Store;
  log: Log;
  timer: Timer;
  alerts: Alerts;
  seats: Seats;
}

/** What this host's models have used: a meter for each seat that spends, the sums, and the budgets. */
export class Usage {
  readonly usageStore = new UsageStore();
  readonly budgets: Budgets;
  readonly #held = new HeldItems();
  readonly #meters = new Map<string, SeatMeter>();
  readonly #removals = new Map<string, Promise<void>>();
  /** So that `rig ps` needs no database. */
  #today = { midnight: 0, bySeat: new Map<string, Figures>() };
  readonly #reload: Loop;
  readonly #claimsChanged = new Set<string>();
  readonly #reviewClaims: Loop;
  #sync: BudgetSync | undefined;
  #stopped = false;

  private constructor(private readonly parts: UsageParts) {
    const { store, seats, alerts, timer, log } = parts;
    this.budgets = new Budgets(store, seats.registry, this.#held, alerts, timer);
    this.usageStore.onRecord.push((tx, spenders) => this.budgets.review(tx, spenders));
    this.usageStore.on("counted", (added) => {
      if (added.midnight > this.#today.midnight) this.#today = { midnight: added.midnight, bySeat: new Map() };
      const { midnight, bySeat } = this.#today;
      if (added.midnight === midnight) bySeat.set(added.seat, add(bySeat.get(added.seat) ?? NOTHING, added));
    });
    this.#reload = new Loop("usage", log, async () => {
      await this.#load();
      await this.budgets.reviewAll();
    });
    store.on("recover", () => this.#reload.wake());
    this.#reviewClaims = new Loop("budgets of items", log, async () => {
      const changed = [...this.#claimsChanged];
      this.#claimsChanged.clear();
      // If this fails with the database, its recovery has all budgets reviewed.
      await store.write((tx) => this.budgets.review(tx, changed));
    });
  }

  /** Call it before any delivery: it counts what seats with a budget spent while no node ran. */
  static async load(parts: UsageParts): Promise<Usage> {
    const { store, seats, log } = parts;
    const usage = new Usage(parts);
    await usage.#load();
    const counted = await store.db.selectDistinct({ name: usageCursors.seat }).from(usageCursors);
    for (const { name } of counted) usage.#meters.set(name, usage.#newMeter(name));
    for (const { name } of [...seats.registry.all(), ...counted]) usage.#seatChanged(name);
    seats.monitor.on("change", (name) => usage.#seatChanged(name));
    for (const [seat, meter] of usage.#meters) {
      if (hasBudget(seats.registry, seat))
        await meter.catchUp().catch((err) => log.warn({ err, seat }, "no usage read"));
    }
    await usage.budgets.reviewAll();
    return usage;
  }

  /** Has responses count for the items that their seats hold, and for their rig's budget on its other hosts. */
  follow(itemStore: ItemStore): void {
    const { store, log, seats } = this.parts;
    this.#sync = new BudgetSync({ store, log, registry: seats.registry, itemStore, budgets: this.budgets });
    itemStore.onChange.push((tx, changes) => {
      if (this.#meters.size > 0) tx.afterCommit(() => this.#itemsChanged(changes, tx.now));
    });
  }

  /** The sums since a time, the dearest first, with all that the agents have written by now. */
  async report(by: Dimension | "host", since: number, rigs: string[] = []): Promise<UsageReport> {
    const { store, seats } = this.parts;
    const host = seats.layouts.self;
    const meters = [...this.#meters.values()].map((meter) => meter.catchUp());
    // A seat whose files cannot be read is logged by its own loop, and must not hide the others.
    await Promise.allSettled([...meters, ...this.#removals.values()]);
    const most = by === "item" ? MOST_ITEMS : MOST_ROWS;
    const dimension = by !== "host" ? by : rigs.length > 0 ? "rig" : "day";
    const at = { db: store.db, now: store.clock.now() };
    const found = await totalsSince(at, dimension, Math.max(1, since), most + 1, rigs);
    const rows = by === "host" && found.length > 0 ? [{ key: host, ...found.reduce<Figures>(add, NOTHING) }] : found;
    const sums = rows.slice(0, most).map((row) => toSum(row.key, row));
    return { host, sums, more: rows.length > most, ...otherHostsOf(seats.layouts.all(), host) };
  }

  /** What `rig ps` shows of a seat. */
  glance(seat: string): Pick<SeatSummary, "contextPercent" | "costTodayUsd"> {
    const meter = this.#meters.get(seat);
    const { midnight, bySeat } = this.#today;
    const spent = midnight === midnightBefore(this.parts.store.clock.now()) ? bySeat.get(seat) : undefined;
    const figures = spent ?? (meter?.hasSource ? NOTHING : undefined);
    return { contextPercent: meter?.contextPercent, costTodayUsd: figures && toSum(seat, figures).costUsd };
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    const running = [this.budgets, this.#reload, this.#reviewClaims, ...this.#meters.values()];
    await Promise.all([this.#sync?.stop(), ...running.map((part) => part.stop()), ...this.#removals.values()]);
  }

  #load(): Promise<void> {
    const { store, seats } = this.parts;
    return store.write(async (tx) => {
      const midnight = midnightBefore(tx.now);
      const names = seats.registry.all().map(({ name }) => name);
      const bySeat = await dayTotals(tx.db, "seat", names, midnight);
      const { id, state, claimedBy, claimedAt, holder } = items;
      const claims = await tx.db
        .select({ id, state, claimedBy, claimedAt })
        .from(items)
        .where(and(sql`state = 'in-progress' and urgency < ${COPY_URGENCY}`, isNull(holder)))
        .orderBy(asc(claimedAt));
      tx.afterCommit(() => {
        this.#today = { midnight, bySeat };
        this.#held.keepOnly(new Set(claims.map((item) => item.id)), tx.now);
        for (const item of claims) {
          if (item.claimedBy && this.#spends(item.claimedBy))
            this.#held.changed(item.claimedBy, item, item.claimedAt ?? 0);
        }
      });
    });
  }

  #spends(name: string): boolean {
    const runtime = this.parts.seats.registry.find(name)?.runtime;
    return runtime !== undefined && SeatMeter.isNeeded(this.parts.home, name, runtime);
  }

  #newMeter(name: string): SeatMeter {
    return new SeatMeter({ ...this.parts, usageStore: this.usageStore, held: this.#held }, name);
  }

  #seatChanged(name: string): void {
    if (this.#stopped) return;
    const meter = this.#meters.get(name);
    if (this.parts.seats.registry.seat(name)) {
      if (meter) meter.touch();
      else if (this.#spends(name)) this.#meters.set(name, this.#newMeter(name));
    } else if (meter) {
      this.#meters.delete(name);
      const removal = meter.remove().catch((err) => this.parts.log.warn({ err, seat: name }, "no usage read"));
      const forget = (): void => {
        this.#removals.delete(name);
        if (!this.#meters.has(name)) this.#held.forget(name);
      };
      this.#removals.set(name, removal.then(forget));
    }
  }

  #itemsChanged(changes: ItemChange[], time: number): void {
    for (const { before, after } of changes) {
      const isHere = after.urgency < COPY_URGENCY;
      if (!isHere && (!before || before.urgency >= COPY_URGENCY)) continue;
      for (const seat of [before?.claimedBy, after.claimedBy]) {
        if (!seat || !this.#meters.has(seat)) continue;
        this.#held.changed(seat, isHere ? after : { ...after, claimedBy: null }, time);
        if (hasBudget(this.parts.seats.registry, seat)) this.#claimsChanged.add(seat);
      }
    }
    if (this.#claimsChanged.size > 0) this.#reviewClaims.wake();
  }
}
