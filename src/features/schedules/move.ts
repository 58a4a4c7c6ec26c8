import { eq } from "drizzle-orm";
import { ScheduleState } from "../../api/gen/rigmesh/v1/schedules.js";
import { checkId } from "../../api/names.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Mesh } from "../hosts/mesh.js";
import type { RecordKind } from "../hosts/records.js";
import type { Layouts } from "../layouts/layouts.js";
import { schedules } from "./tables.js";

const SCHEDULE_STATE: RecordKind<ScheduleState> = { name: "schedule.state", codec: ScheduleState, work: false };
const OUTCOMES = ["started", "skipped", "failed"] as const;

/** Tells a rig's next home where its schedules stand, so that no due time is missed or fires twice. */
export async function moveSchedules(tx: Transaction, mesh: Mesh, rig: string, host: string): Promise<void> {
  for (const row of await tx.db.select().from(schedules).where(eq(schedules.rig, rig))) {
    const { id, paused, skips } = row;
    const last = { lastWork: row.lastWork ?? undefined, lastAtMs: row.lastAt ?? undefined };
    const state = { id, paused, skips, dueAtMs: row.dueAt ?? undefined, lastOutcome: row.lastOutcome ?? undefined };
    mesh.report(tx, host, SCHEDULE_STATE, id, { ...state, ...last });
  }
}

export function receiveSchedules(mesh: Mesh, layouts: Layouts, changed: () => void): void {
  mesh.handlers.register(SCHEDULE_STATE, {
    async receive(tx, peer, arrivals) {
      for (const { record } of arrivals) {
        const { id, paused, skips, dueAtMs, lastAtMs: lastAt = null, lastWork } = record;
        const [row] = await tx.db.select().from(schedules).where(eq(schedules.id, id));
        if (!row || !(await layouts.read(tx, row.rig))?.hosts.includes(peer.id)) continue;
        // A repeat, after it has fired here.
        if ((row.lastAt ?? 0) > (lastAt ?? 0)) continue;
        const lastOutcome = OUTCOMES.find((outcome) => outcome === record.lastOutcome) ?? null;
        const last = { lastAt, lastOutcome, lastWork: lastWork === undefined ? null : checkId(lastWork) };
        tx.update(schedules, id, { paused, skips, dueAt: dueAtMs ?? null, ...last });
      }
      tx.afterCommit(changed);
      return arrivals.map(() => undefined);
    },
  });
}
