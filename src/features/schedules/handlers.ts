import { randomUUID } from "node:crypto";
import { inArray } from "drizzle-orm";
import { ScheduleInfo } from "../../api/gen/rigmesh/v1/schedules.js";
import { isoTime } from "../../api/rpc.js";
import { checkSeen } from "../../api/seen.js";
import { ScheduleRpc } from "../../api/services.js";
import { indexBy } from "../../base/collections.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import { describeTiming } from "../../platform/timer/timing.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Seats } from "../seats/seats.js";
import { receiveSchedules } from "./move.js";
import type { RigSchedule, Schedules } from "./schedules.js";
import { schedules as table } from "./tables.js";

interface Dependencies {
  mesh: Mesh;
  self: { id: string };
  store: Store;
  seats: Seats;
  schedules: Schedules;
}

export function scheduleRoutes({ mesh, self, store, seats, schedules }: Dependencies): Route[] {
  receiveSchedules(mesh, seats.layouts, () => schedules.start());

  async function describe(found: RigSchedule[]): Promise<ScheduleInfo[]> {
    const rigs = [...new Set(found.map(({ record }) => record.name))];
    const rows = indexBy(await store.db.select().from(table).where(inArray(table.rig, rigs)), ({ id }) => id);
    return found.flatMap(({ id: name, record, plan: { id, work, timing } }) => {
      const row = rows.get(name);
      if (!row) return [];
      return {
        id,
        rig: record.name,
        host: self.id,
        when: describeTiming(timing),
        ...("run" in work ? { run: work.run } : { to: work.to }),
        status: row.paused ? "paused" : record.up ? "active" : "stopped",
        next: isoTime(row.dueAt),
        lastAt: isoTime(row.lastAt),
        lastOutcome: row.lastOutcome ?? undefined,
        lastWork: row.lastWork ?? undefined,
        skips: row.skips,
      };
    });
  }

  async function setPaused(name: string, paused: boolean): Promise<ScheduleInfo> {
    const found = schedules.find(name);
    await schedules.setPaused(found, paused);
    return (await describe([found]))[0] ?? ScheduleInfo.create();
  }

  return [
    route(ScheduleRpc.list, async ({ rig }) => {
      if (rig !== undefined) seats.registry.requireRig(rig);
      return {
        schedules: await describe(schedules.all().filter(({ record }) => record.name === (rig ?? record.name))),
      };
    }),
    route(ScheduleRpc.run, async ({ name, key }, { caller }) => {
      const found = schedules.find(name);
      if (caller.seen) checkSeen(caller, found.id, (await describe([found]))[0]?.lastAt ?? "");
      // Two callers who saw the same last run may both get this far, and start one work between them.
      const once = caller.seen?.version && `after ${caller.seen.version}`;
      const { id, kind } = await schedules.run(found, once || key || randomUUID());
      return { schedule: found.id, kind, id };
    }),
    route(ScheduleRpc.pause, ({ name }) => setPaused(name, true)),
    route(ScheduleRpc.resume, ({ name }) => setPaused(name, false)),
  ];
}
