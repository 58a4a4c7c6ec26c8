import { type SQL, sql } from "drizzle-orm";
import type { HostStats, StepFigures } from "../../api/gen/rigmesh/v1/tasks.js";
import { ensure } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import { items } from "../queue/tables.js";
import type { ActiveRuns } from "../runs/active-runs.js";
import { runs, steps } from "../runs/tables.js";
import { addUp, figuresOf, TOTALS, type Totals, totalMs } from "./figures.js";

const MOST_ROWS = 1000;
/** On the embedded database, writes wait while one such slice is read. */
const ITEMS_A_SLICE = 5000;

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

/** Copies of items that live elsewhere are left out, so that a sum over hosts counts each once. */
function endedItems(since: number, through: number, host: string): SQL {
  return sql`(select destination, state = 'failed' as failed, attempt as attempts, closed_at - claimed_at as ms
    from (select destination, host, state, attempt, claimed_at, closed_at from ${items}
      where closed_at is not null and closed_at between ${since} and ${through} offset 0) closed
    where host = ${host} and state in ('done', 'handed-off', 'failed')) ended`;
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

async function itemTotals(
  db: Database,
  host: string,
  since: number,
): Promise<Array<{ destination: string; totals: Totals }>> {
  const parts = new Map<string, Totals[]>();
  for (let from: number | undefined = since; from !== undefined; ) {
    const [edge]: Array<{ at: number | null }> = await db
      .select({ at: items.closedAt })
      .from(items)
      .where(sql`closed_at is not null and closed_at >= ${from}`)
      .orderBy(items.closedAt)
      .offset(ITEMS_A_SLICE)
      .limit(1);
    const rows = await db
      .select({ destination: sql<string>`destination`, ...TOTALS })
      .from(endedItems(from, edge?.at ?? Number.MAX_SAFE_INTEGER, host))
      .groupBy(sql`destination`);
    for (const row of rows) ensure(parts, row.destination, () => []).push(row);
    from = edge?.at ? edge.at + 1 : undefined;
  }
  return [...parts]
    .map(([destination, each]) => ({ destination, totals: addUp(each) }))
    .map((entry) => ({ ...entry, ms: totalMs(entry.totals) }))
    .sort((a, b) => b.ms - a.ms);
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
  const destinations = await itemTotals(db, host, since);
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
