import { and, eq, gt } from "drizzle-orm";
import type { LogEntry } from "../../api/gen/rigmesh/v1/tasks.js";
import type { LogKind } from "../../api/runs.js";
import type { Database } from "../../platform/store/database.js";
import { firstPage, MOST_ROWS_A_PAGE, type Page, pageOf } from "../../platform/store/paging.js";
import { stepLogs } from "../runs/tables.js";
import { workerLogsOf } from "../workers/logs.js";

async function readStepLog(db: Database, task: string, after: number): Promise<Page<LogEntry>> {
  const where = firstPage(stepLogs, and(eq(stepLogs.run, task), gt(stepLogs.seq, after)), MOST_ROWS_A_PAGE);
  const { rows, next } = pageOf(await db.select().from(stepLogs).where(where).orderBy(stepLogs.seq), MOST_ROWS_A_PAGE);
  return { rows: rows.map(({ at, step, level, text }) => ({ atMs: at, source: step, level, text })), next };
}

async function readWorkerLog(db: Database, task: string, after: number): Promise<Page<LogEntry>> {
  const { rows, next } = await workerLogsOf(db, task)(after, MOST_ROWS_A_PAGE);
  return { rows: rows.map(({ at, seat, text }) => ({ atMs: at, source: seat, level: "info", text })), next };
}

/** A page of what was logged on this host for `task`, after the entry `after`. */
export function readTaskLog(db: Database, kind: LogKind, task: string, after: number): Promise<Page<LogEntry>> {
  return (kind === "step" ? readStepLog : readWorkerLog)(db, task, after);
}
