import { and, desc, eq, lt, sql } from "drizzle-orm";
import type { InboxEntry } from "../../api/gen/rigmesh/v1/messages.js";
import { triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { PageSource } from "../../platform/store/paging.js";
import type { Engine } from "./engine.js";
import type { Run } from "./run.js";
import { runs } from "./tables.js";

const UNSEEN_FAILURE = sql`status = 'failed' and not dismissed`;

function entriesOf(run: Run, host: string): InboxEntry[] {
  const { id, name, status, error, startedAt, sourceSeat, sourceHost } = run.row;
  const entry = { kind: "step", host, from: triple({ seat: sourceSeat, host: sourceHost }) };
  if (run.count.waiting === 0 && !run.failedWithOpenWaits) {
    if (status !== "waiting") return [];
    // Every step is done, and the outputs lack a variable.
    return [{ ...entry, id, at: isoTime(startedAt), body: `${name}: ${error?.message}`, action: `rig resume ${id}` }];
  }
  return (run.failedWithOpenWaits ? run.having("failed", "waiting") : run.having("waiting")).map(({ plan, state }) => ({
    ...entry,
    id: `${id}/${plan.name}`,
    at: isoTime(state.finishedAt ?? startedAt),
    body: `${name}, step ${plan.name}: ${state.error?.message}\n${state.error?.hint}`,
    action:
      state.error?.error === "variable_missing"
        ? `rig resume ${id}`
        : `rig resume ${id} --step ${plan.name} --output JSON   # or --skip; without --step it runs again`,
  }));
}

/** The steps that wait for a person, oldest run first. */
export function stepsForOperator(engine: Engine, host: string): PageSource<InboxEntry> {
  return (from = 0, limit) =>
    engine.write(() => {
      const entries = [...engine.activeRuns.loaded.values()].flatMap((run) => entriesOf(run, host));
      return {
        rows: entries.slice(from, from + limit),
        next: entries.length > from + limit ? from + limit : undefined,
      };
    });
}

/** The runs that have failed and were neither resumed nor dismissed, newest first. Each error names its step. */
export function failuresForOperator({ store }: Engine, host: string): PageSource<InboxEntry> {
  const { id, seq, name, error, sourceSeat, sourceHost, startedAt, finishedAt } = runs;
  return async (before, limit) => {
    const rows = await store.db
      .select({ id, seq, name, error, sourceSeat, sourceHost, startedAt, finishedAt })
      .from(runs)
      .where(and(UNSEEN_FAILURE, before === undefined ? undefined : lt(seq, before)))
      .orderBy(desc(seq))
      .limit(limit);
    return {
      rows: rows.map((row) => ({
        id: row.id,
        kind: "step",
        host,
        from: triple({ seat: row.sourceSeat, host: row.sourceHost }),
        at: isoTime(row.finishedAt ?? row.startedAt),
        body: `${row.name} failed. ${row.error?.message}`,
        action: `rig resume ${row.id}   # or: rig inbox dismiss ${row.id}`,
      })),
      next: rows.length === limit ? rows.at(-1)?.seq : undefined,
    };
  };
}

/** Takes one failed run out of the inbox, or all of them, and resolves to how many. */
export function dismissFailures(engine: Engine, id: string | undefined): Promise<number> {
  return engine.write(async (tx) => {
    const where = and(UNSEEN_FAILURE, id === undefined ? undefined : eq(runs.id, id));
    const rows = await tx.db.select({ id: runs.id }).from(runs).where(where);
    for (const row of rows) tx.update(runs, row.id, { dismissed: true });
    return rows.length;
  });
}
