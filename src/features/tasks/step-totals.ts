import { isNotNull, max, type SQL, sql } from "drizzle-orm";
import { ensure } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import { withinBytes } from "../../platform/store/paging.js";
import { runs, steps } from "../runs/tables.js";
import { addUp, TOTALS, type Totals } from "./figures.js";

/** On the embedded database, writes wait while this many are read. */
const STEPS_A_READ = 5000;

export interface StepTotals {
  workflow: string;
  step: string;
  totals: Totals;
}

function finishedFrom(firstAt: number): SQL {
  return sql`from ${runs} where finished_at is not null and finished_at >= ${firstAt}`;
}

/** When the last run ended that fits in one read with those from `firstAt` on. Null if none has ended since. */
async function endOfRead(db: Database, firstAt: number): Promise<number | null> {
  const head = sql`select finished_at, step_count as size ${finishedFrom(firstAt)} order by finished_at limit 1000`;
  const edge = withinBytes(sql`max(finished_at) as at`, head, sql`finished_at`, sql`${STEPS_A_READ}`);
  const [row] = await db.select({ at: sql`at`.mapWith(Number) }).from(sql`(${edge}) edge`);
  return row?.at ?? null;
}

/** `offset 0` keeps the lookup to each run's range of keys, whatever the tables held when it was planned. */
function endedSteps(ofRuns: SQL, since: number): SQL {
  return sql`(select run.name as workflow, substr(step.id, length(run.id) + 2) as step, step.error is not null as failed,
      step.attempts, greatest(step.finished_at, step.started_at) - step.started_at as ms
    from (${ofRuns}) run,
    lateral (select id, status, error, attempts, started_at, finished_at from ${steps}
      where id > run.id || '/' and id < run.id || '0' offset 0) step
    where step.finished_at >= ${since} and (step.status = 'succeeded'
      or step.status in ('failed', 'waiting', 'skipped') and step.error is not null)) ended`;
}

/** The steps that ended from `since` on. They have no index by time, but each one's run ended then too, or is still going. */
export async function stepTotals(db: Database, since: number): Promise<StepTotals[]> {
  const found = new Map<string, Omit<StepTotals, "totals"> & { parts: Totals[] }>();
  async function add(ofRuns: SQL): Promise<void> {
    const rows = await db
      .select({ workflow: sql`workflow`.mapWith(runs.name), step: sql<string>`step`, ...TOTALS })
      .from(endedSteps(ofRuns, since))
      .groupBy(sql`workflow, step`);
    for (const { workflow, step, ...part } of rows)
      ensure(found, `${step}/${workflow}`, () => ({ workflow, step, parts: [] })).parts.push(part);
  }
  let from = since;
  // Runs go on ending meanwhile. The last read takes those together with the open ones, so that each is in just one.
  const [last] = await db
    .select({ at: max(runs.finishedAt) })
    .from(runs)
    .where(isNotNull(runs.finishedAt));
  for (
    let edge = await endOfRead(db, from);
    edge !== null && edge < (last?.at ?? 0);
    edge = await endOfRead(db, from)
  ) {
    await add(sql`select id, name ${finishedFrom(from)} and finished_at <= ${edge}`);
    from = edge + 1;
  }
  await add(sql`select id, name ${finishedFrom(from)}
    union all select id, name from ${runs} where status in ('running', 'waiting')`);
  return [...found.values()].map(({ workflow, step, parts }) => ({ workflow, step, totals: addUp(parts) }));
}
