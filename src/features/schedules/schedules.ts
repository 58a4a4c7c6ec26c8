import { and, asc, eq, gt, lte, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { isoTime } from "../../api/rpc.js";
import { ensure } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { didYouMean } from "../../base/nearest.js";
import { sign } from "../../base/secrets.js";
import { outage } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import { intervalMs, nextDue } from "../../platform/timer/timing.js";
import type { Alerts } from "../alerts/alerts.js";
import type { AlertSource } from "../alerts/definition.js";
import type { JobStarter, Work } from "../jobs/starter.js";
import { type JobValues, valuesOfRig } from "../jobs/values.js";
import type { Seats } from "../seats/seats.js";
import type { SchedulePlan } from "../seats/spec/jobs.js";
import type { RigRecord } from "../seats/tables.js";
import { type FireOrder, fireSchedules, PAUSE, RETRY } from "./fire.js";
import { followRig } from "./follow-rig.js";
import { followSentItems } from "./sent-items.js";
import { schedules } from "./tables.js";

/** Preparing one may wait for a pipe or a slow template, so each goes on by itself, up to this many. */
const FIRING_AT_ONCE = 100;
const RETRY_MS = 1000;
const IS_DUE = sql`due_at is not null`;

interface Dependencies {
  store: Store;
  timer: Timer;
  log: Log;
  alerts: Alerts;
  seats: Seats;
  starter: JobStarter;
}

export interface RigSchedule {
  /** `rig/id` */
  id: string;
  record: RigRecord;
  plan: SchedulePlan;
}

/** Fires the schedules of the rigs that are up. However many there are, the timer holds only the next due time. */
export class Schedules {
  readonly #timer: Schedule;
  readonly #failed: AlertSource;
  readonly #commit: (order: FireOrder) => Promise<undefined>;
  readonly #firing = new Set<string>();
  /** By rig, while its files are being read. */
  readonly #reading = new Map<string, Promise<JobValues>>();
  #scannedAt = Number.POSITIVE_INFINITY;
  #stopped = false;

  constructor(private readonly parts: Dependencies) {
    const { store, timer, alerts, seats, starter } = parts;
    this.#failed = alerts.define({
      code: "schedule.failed",
      severity: "warning",
      kind: "step",
      answer: async (answer) => {
        const { alert, choice } = answer;
        if (choice === RETRY.id) await this.run(this.find(alert.subject), `retry ${store.clock.now()}`);
        else if (choice === PAUSE.id) await this.setPaused(this.find(alert.subject), true);
        else await alerts.dismiss(answer);
      },
    });
    followSentItems(starter.itemStore, this.#failed);
    this.#commit = starter.engine.batch<FireOrder, undefined>((tx, orders) =>
      fireSchedules(tx, starter, this.#failed, orders),
    );
    this.#timer = timer.schedule("schedules", () => this.#scan());
    seats.registry.onSave.push(async (tx, rig, record) => {
      if (!record?.plan.jobs && !seats.registry.rig(rig)?.plan.jobs) return;
      await followRig(tx, this.#failed, rig, record);
      tx.afterCommit(() => this.#timer.scan());
    });
  }

  /** Call it once the node can start items and runs. */
  start(): void {
    this.#timer.scan();
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#timer.stop();
  }

  all(): RigSchedule[] {
    return this.parts.seats.registry
      .allRigs()
      .flatMap((record) =>
        (record.plan.jobs?.schedules ?? []).map((plan) => ({ id: `${record.name}/${plan.id}`, record, plan })),
      );
  }

  /** By `rig/id`, `id@rig`, or the id alone if only one rig has it. */
  find(typed: string): RigSchedule {
    const all = this.all();
    const named = all.filter(({ id, record, plan }) => [id, plan.id, `${plan.id}@${record.name}`].includes(typed));
    const [found, another] = named;
    if (found && !another) return found;
    const ids = (found ? named : all).map(({ id }) => id);
    if (found) throw new RigError("invalid_argument", `Several rigs have "${typed}".`, `Name one: ${ids.join(", ")}.`);
    const hint = didYouMean(typed, ids, "See `rig schedule ls`.");
    throw new RigError("schedule_not_found", `There is no schedule "${typed.slice(0, 200)}" on this host.`, hint);
  }

  /** Starts its work now, whatever is open. The same `key` again starts nothing more. */
  async run({ id, record }: RigSchedule, key: string): Promise<Work> {
    if (!record.up)
      throw new RigError("seat_not_running", `The rig ${record.name} is stopped.`, `Run \`rig up ${record.name}\`.`);
    const work = await this.#prepare(id, this.parts.store.clock.now(), key);
    await this.#commit({ schedule: id, dueAt: undefined, work });
    return work;
  }

  /** Times that pass during a pause are not made up for. */
  setPaused({ id, record, plan }: RigSchedule, paused: boolean): Promise<void> {
    return this.parts.store.write(async (tx) => {
      const [row] = await tx.db.select().from(schedules).where(eq(schedules.id, id));
      if (paused) this.#failed.clear(tx, id);
      if (!row || row.paused === paused) return;
      const up = this.parts.seats.registry.rig(record.name)?.up;
      tx.update(schedules, id, { paused, dueAt: up && !paused ? nextDue(plan.timing, tx.now) : null });
      tx.emit(paused ? "schedule.paused" : "schedule.resumed", id);
      tx.afterCommit(() => this.#timer.scan());
    });
  }

  async #scan(): Promise<number | null | undefined> {
    const { db, clock } = this.parts.store;
    const now = clock.now();
    if (now < this.#scannedAt) await this.#shortenIntervals();
    this.#scannedAt = now;
    const { id, dueAt } = schedules;
    const head = (where: ReturnType<typeof and>, count: number): Promise<Array<{ id: string; dueAt: number | null }>> =>
      db.select({ id, dueAt }).from(schedules).where(and(IS_DUE, where)).orderBy(asc(dueAt)).limit(count);
    const [due, [next]] = await Promise.all([head(lte(dueAt, now), FIRING_AT_ONCE), head(gt(dueAt, now), 1)]);
    for (const row of due) if (row.dueAt !== null && !this.#firing.has(row.id)) void this.#fire(row.id, row.dueAt);
    return next?.dueAt;
  }

  /** An interval never lasts longer than its length, even if the clock is set back. A cron line waits for its time. */
  #shortenIntervals(): Promise<void> {
    return this.parts.store.write(async (tx) => {
      for (const { id, timing, dueAt } of await tx.db.select().from(schedules).where(IS_DUE)) {
        const latest = tx.now + (intervalMs(timing) ?? Number.POSITIVE_INFINITY);
        if (dueAt !== null && dueAt > latest) tx.update(schedules, id, { dueAt: latest });
      }
    });
  }

  async #fire(schedule: string, dueAt: number): Promise<void> {
    const { store, log } = this.parts;
    this.#firing.add(schedule);
    const commit = async (work: Work | RigError): Promise<void> => {
      if (!this.#stopped) await this.#commit({ schedule, dueAt, work });
    };
    let waitMs = 0;
    try {
      await commit(await this.#prepare(schedule, dueAt).catch(RigError.from));
    } catch (err) {
      // A refusal has been recorded. Anything else failed the commit, and the time is still due.
      if (outage(err) || !(err instanceof RigError)) waitMs = RETRY_MS;
      if (!(err instanceof RigError)) log.error({ err, schedule }, "a schedule could not be fired");
      if (!outage(err)) await commit(RigError.from(err)).catch(() => {});
    }
    this.#firing.delete(schedule);
    this.#timer.dueAt(store.clock.now() + waitMs);
  }

  async #prepare(schedule: string, dueAt: number, key?: string): Promise<Work> {
    const { seats, starter, alerts } = this.parts;
    const [rig = "", name] = schedule.split("/");
    const record = seats.registry.requireRig(rig);
    const { jobs } = record.plan;
    const job = jobs?.schedules.find(({ id }) => id === name);
    if (!jobs || !job) throw new RigError("schedule_not_found", `${schedule} has gone.`, "See `rig schedule ls`.");
    const values = await ensure(this.#reading, rig, () =>
      valuesOfRig(seats.lifecycle, record, jobs).finally(() => this.#reading.delete(rig)),
    );
    const due = isoTime(dueAt);
    const when = key === undefined ? due.replace(/\D/g, "").slice(0, 14) : "manual";
    const id = `sched-${when}-${sign(alerts.host, [schedule, key ?? due]).slice(0, 16)}`;
    return starter.prepare({ id, rig, job, values, cause: { due } });
  }
}
