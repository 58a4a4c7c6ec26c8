import { type SQL, sql } from "drizzle-orm";
import type { HostStats, StepFigures } from "../../api/gen/rigmesh/v1/tasks.js";
import { ensure } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { ActiveRuns } from "../runs/active-runs.js";
import { runs, steps } from "../runs/tables.js";
import { addUp, figuresOf, TOTALS, type Totals, totalMs } from "./figures.js";
import { itemTotals } from "./item-totals.js";

const MOST_ROWS = 1000;

function endedRuns(since: number): SQL {
  return sql`(select status = 'failed' as failed, 1 as attempts, greatest(finished_at - started_at, 0) as ms from ${runs}
    where finished_at is not null and finished_at >= ${since} and status <> 'canceled') ended`;
}

/**
 * Steps have no index by time, but one that ended in the window belongs to a run that did too, or is still going.
 * `offset 0` keeps the lookup to each run's range of keys, whatever the tables held when it was planned.
 */
function endedSteps(since: number): SQL {
  return sql`(select run.name as workflow, substr(step.id, length(run.id) + 2) as step, step.error is not null as failed,
      step.attempts, greatest(step.finished_at, step.started_at) - step.started_at as ms
    from (select id, name from ${runs} where finished_at is not null and finished_at >= ${since}
      union all select id, name from ${runs} where status in ('running', 'waiting')) run,
    lateral (select id, status, error, attempts, started_at, finished_at from ${steps}
      where id > run.id || '/' and id < run.id || '0' offset 0) step
    where step.finished_at >= ${since} and (step.status = 'succeeded'
      or step.status in ('failed', 'waiting', 'skipped') and step.error is not null)) ended`;
}

async function stepFigures(db: Database, activeRuns: ActiveRuns, since: number): Promise<StepFigures[]> {
  const rows = await db
    .select({ workflow: sql`workflow`.mapWith(runs.name), step: sql<string>`step`, ...TOTALS })
    .from(endedSteps(since))
    .groupBy(sql`workflow, step`)
    .orderBy(sql`sum(ms) desc nulls last`)
    .limit(MOST_ROWS + 1);
  const found = new Map<string, StepFigures>();
  const entry = (workflow: string, step: string, totals?: Totals): StepFigures =>
    ensure(found, `${step}/${workflow}`, () => ({ workflow, step, figures: figuresOf(totals), open: 0 }));
  for (const row of rows) entry(row.workflow, row.step, row);
  for (const { name, openSteps } of activeRuns.loads()) for (const step of openSteps()) entry(name, step).open++;
  return [...found.values()];
}

/** What ended on this host from `since` on. Lists have what took the most time in all first. */
export async function readFigures(
  db: Database,
  activeRuns: ActiveRuns,
  host: string,
  since: number,
): Promise<Omit<HostStats, "host" | "backlog">> {
  // One after the other: on the embedded database, writes get their turn in between.
  const [ofRuns] = await db.select(TOTALS).from(endedRuns(since));
  const ofSteps = await stepFigures(db, activeRuns, since);
  const destinations = [...(await itemTotals(db, host, since))]
    .map(([destination, totals]) => ({ destination, totals, ms: totalMs(totals) }))
    .sort((a, b) => b.ms - a.ms);
  return {
    runs: figuresOf(ofRuns),
    items: figuresOf(addUp(destinations.map(({ totals }) => totals))),
    steps: ofSteps.slice(0, MOST_ROWS),
    destinations: destinations
      .slice(0, MOST_ROWS)
      .map(({ destination, totals }) => ({ destination, figures: figuresOf(totals) })),
    more: Math.max(ofSteps.length, destinations.length) > MOST_ROWS,
  };
}
