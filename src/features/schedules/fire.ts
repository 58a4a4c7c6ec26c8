import { and, inArray, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { isoTime } from "../../api/rpc.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import { indexBy } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { nextDue } from "../../platform/timer/timing.js";
import { type AlertSource, choice, DISMISS } from "../alerts/definition.js";
import { raiseFailure } from "../jobs/alerts.js";
import type { JobStarter, Work } from "../jobs/starter.js";
import { items } from "../queue/tables.js";
import { runs } from "../runs/tables.js";
import { type ScheduleRow, schedules } from "./tables.js";

export const RETRY = choice("retry", "Run it now");
export const PAUSE = choice("pause", "Pause it");

export interface FireOrder {
  schedule: string;
  /** Undefined if someone asked for it. */
  dueAt: number | undefined;
  /** Or why it could not be prepared. */
  work: Work | RigError;
}

export function recordFailure(tx: Transaction, failed: AlertSource, id: string, error: RigError, due?: string): void {
  tx.update(schedules, id, { lastOutcome: "failed" });
  tx.emit("schedule.failed", id, { due, error: error.message });
  raiseFailure(tx, failed, { what: "schedule", subject: id, error, choices: [RETRY, PAUSE, DISMISS] });
}

async function openWork(tx: Transaction, rows: ScheduleRow[]): Promise<Set<string | null>> {
  const ids = rows.flatMap(({ lastWork }) => lastWork ?? []);
  if (ids.length === 0) return new Set();
  const open = await tx.db
    .select({ id: items.id })
    .from(items)
    .where(and(inArray(items.id, ids), inArray(items.state, [...OPEN_STATES])))
    .unionAll(
      tx.db
        .select({ id: runs.id })
        .from(runs)
        .where(and(inArray(runs.id, ids), sql`status in ('running', 'waiting')`)),
    );
  return new Set(open.map(({ id }) => id));
}

/**
 * The work and the next due time share a commit, so a crash leaves either both or neither. The next time is the first
 * after now, so all the times that an outage missed fire as one. Each order is answered with its failure, if any.
 */
export async function fireSchedules(
  tx: Transaction,
  starter: JobStarter,
  failed: AlertSource,
  orders: FireOrder[],
): Promise<Array<RigError | undefined>> {
  const ids = orders.map(({ schedule }) => schedule);
  const stored = await tx.db.select().from(schedules).where(inArray(schedules.id, ids));
  const [rows, open] = [indexBy(stored, ({ id }) => id), await openWork(tx, stored)];
  // While its work was prepared, a schedule may have been paused, changed or removed.
  const current = orders.flatMap((order) => {
    const row = rows.get(order.schedule);
    if (!row || (order.dueAt !== undefined && order.dueAt !== row.dueAt)) return [];
    return { order, row, skipped: order.dueAt !== undefined && open.has(row.lastWork) };
  });
  const outcomes = await starter.store(
    tx,
    current.flatMap(({ order: { work }, skipped }) => (skipped || work instanceof RigError ? [] : work)),
  );
  const outcomeOf = ({ work }: FireOrder): unknown => (work instanceof RigError ? work : outcomes.get(work));

  for (const { order, row, skipped } of current) {
    const { schedule: id, dueAt, work } = order;
    const [outcome, due] = [outcomeOf(order), isoTime(dueAt ?? null)];
    if (dueAt !== undefined) tx.update(schedules, id, { dueAt: nextDue(row.timing, Math.max(tx.now, dueAt), dueAt) });
    if (skipped) {
      tx.update(schedules, id, { lastAt: tx.now, lastOutcome: "skipped", skips: row.skips + 1 });
      tx.emit("schedule.skipped", id, { due, open: row.lastWork });
    } else if (outcome instanceof RigError) {
      tx.update(schedules, id, { lastAt: tx.now });
      recordFailure(tx, failed, id, outcome, due);
    } else if (outcome === "started" && !(work instanceof RigError)) {
      tx.update(schedules, id, { lastAt: tx.now, lastOutcome: "started", lastWork: work.id });
      tx.emit("schedule.started", id, { due, [work.kind]: work.id });
      // Another host may refuse it again, and each due time would then bring a new alert.
      const isSent = work.kind === "item" && work.draft.to.host !== starter.itemStore.self;
      if (!isSent || dueAt === undefined) failed.clear(tx, id);
    }
  }
  return orders.map(outcomeOf).map((outcome) => (outcome instanceof RigError ? outcome : undefined));
}
