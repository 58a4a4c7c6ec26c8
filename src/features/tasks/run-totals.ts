import { gte, type SQL, sql } from "drizzle-orm";
import type { Database } from "../../platform/store/database.js";
import type { EndedRows, SpanSums } from "../../platform/store/span-sums.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { runs, steps } from "../runs/tables.js";
import { TOTALS, type Totals } from "./figures.js";
import { type KeyedTotals, NO_END, pack, totalsSince } from "./spans.js";
import { runTimings } from "./tables.js";

const STEPS_A_SPAN = 2500;
/** The key of the runs themselves. A step's is `step/workflow`. */
const RUNS = "";

export interface StepTotals {
  workflow: string;
  step: string;
  totals: Totals;
}

function finishedBetween(firstAt: number, lastAt: number): SQL {
  return sql`from ${runs} where finished_at is not null and finished_at between ${firstAt} and ${lastAt}`;
}

/** Their size is the number of their steps. */
const FINISHED_RUNS: EndedRows = {
  async reachedAt(db, size, firstAt, lastAt) {
    // More runs can end in the millisecond of the latest, and a read that stopped there would miss their steps.
    const [edge] = await db.select({ at: sql`finished_at`.mapWith(Number) }).from(sql`(
      select finished_at from (
        select finished_at, sum(step_count) over (order by finished_at rows unbounded preceding) as size
        ${finishedBetween(firstAt, lastAt)}
          and finished_at < (select max(finished_at) from ${runs} where finished_at is not null)) counted
      where size >= ${size} limit 1) edge`);
    return edge?.at;
  },
  oldestAt: sql`(select min(finished_at) from ${runs} where finished_at is not null)`,
};

/** `offset 0` keeps the lookup to each run's range of keys, whatever the tables held when it was planned. */
function endedSteps(ofRuns: SQL, since: number): SQL {
  return sql`(select run.name as workflow, substr(step.id, length(run.id) + 2) as step, step.error is not null as failed,
      step.attempts, greatest(step.finished_at, step.started_at) - step.started_at as ms, step.finished_at
    from (${ofRuns}) run,
    lateral (select id, status, error, attempts, started_at, finished_at from ${steps}
      where id > run.id || '/' and id < run.id || '0' offset 0) step
    where step.finished_at >= ${since} and (step.status = 'succeeded'
      or step.status in ('failed', 'waiting', 'skipped') and step.error is not null)) ended`;
}

/**
 * The runs that ended in the span, and those of their steps that ended from `since` on. Steps have no index by time,
 * but each one's run ended then too, or is still going.
 */
async function readRuns(
  db: Database,
  firstAt: number,
  lastAt: number,
  since: number,
): Promise<{ totals: KeyedTotals[]; earliestAt: number }> {
  const finished = finishedBetween(firstAt, lastAt);
  const ofRuns = await db.select(TOTALS).from(sql`(
    select status = 'failed' as failed, 1 as attempts, greatest(finished_at - started_at, 0) as ms
    ${finished} and status <> 'canceled') ended`);
  // Runs go on ending meanwhile. The last read takes those together with the open ones, so that each is in just one.
  const open =
    lastAt === NO_END ? sql`union all select id, name from ${runs} where status in ('running', 'waiting')` : sql``;
  const ofSteps = await db
    .select({
      ...{ workflow: sql`workflow`.mapWith(runs.name), step: sql<string>`step` },
      ...{ earliestAt: sql`min(finished_at)`.mapWith(Number), ...TOTALS },
    })
    .from(endedSteps(sql`select id, name ${finished} ${open}`, since))
    .groupBy(sql`workflow, step`);
  return {
    totals: [
      ...ofRuns.map((row) => ({ ...row, key: RUNS })),
      ...ofSteps.map((row) => ({ ...row, key: `${row.step}/${row.workflow}` })),
    ],
    earliestAt: ofSteps.reduce((at, row) => Math.min(at, row.earliestAt), firstAt),
  };
}

export const RUN_SUMS: SpanSums = {
  name: "run timings",
  rows: FINISHED_RUNS,
  table: runTimings,
  batchSizes: [STEPS_A_SPAN],
  async add(tx, firstAt, lastAt) {
    const { totals, earliestAt } = await readRuns(tx.db, firstAt, lastAt, 0);
    tx.insert(runTimings, { firstAt, lastAt, earliestAt, ...pack(totals) });
  },
};

/** For a run that is resumed. The later spans go too, since only the time after the last span is ever summed. */
export async function dropRunSums(tx: Transaction, finishedAt: number): Promise<void> {
  await tx.db.delete(runTimings).where(gte(runTimings.lastAt, finishedAt));
}

/** The runs and the steps that ended from `since` on. */
export async function runTotals(
  db: Database,
  since: number,
): Promise<{ runs: Totals | undefined; steps: StepTotals[] }> {
  const read = async (firstAt: number, lastAt: number): Promise<KeyedTotals[]> =>
    (await readRuns(db, firstAt, lastAt, since)).totals;
  const usable = gte(runTimings.earliestAt, since);
  const found = await totalsSince(db, { rows: FINISHED_RUNS, table: runTimings, usable, read }, since);
  const ofSteps = [...found].flatMap(([key, totals]) => {
    const cut = key.indexOf("/");
    return key === RUNS ? [] : { step: key.slice(0, cut), workflow: key.slice(cut + 1), totals };
  });
  return { runs: found.get(RUNS), steps: ofSteps };
}
