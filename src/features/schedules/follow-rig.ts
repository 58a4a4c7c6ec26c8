import { eq } from "drizzle-orm";
import { indexBy } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { describeTiming, nextDue } from "../../platform/timer/timing.js";
import type { AlertSource } from "../alerts/definition.js";
import type { RigRecord } from "../seats/tables.js";
import { schedules } from "./tables.js";

/** Makes the rows match a rig as it is saved. A schedule whose timing is unchanged keeps its due time. */
export async function followRig(
  tx: Transaction,
  failed: AlertSource,
  rig: string,
  record: RigRecord | undefined,
): Promise<void> {
  const stored = indexBy(await tx.db.select().from(schedules).where(eq(schedules.rig, rig)), ({ id }) => id);
  for (const { id: name, timing } of record?.plan.jobs?.schedules ?? []) {
    const id = `${rig}/${name}`;
    const row = stored.get(id);
    stored.delete(id);
    const kept = row && describeTiming(row.timing) === describeTiming(timing) ? row.dueAt : null;
    const dueAt = record?.up && !row?.paused ? (kept ?? nextDue(timing, tx.now)) : null;
    if (!record?.up) failed.clear(tx, id);
    if (row) tx.update(schedules, id, { timing, dueAt });
    else {
      const unused = { lastWork: null, lastAt: null, lastOutcome: null, skips: 0 };
      tx.insert(schedules, { id, rig, timing, paused: false, dueAt, ...unused });
    }
  }
  for (const id of stored.keys()) {
    tx.delete(schedules, id);
    failed.clear(tx, id);
  }
}
