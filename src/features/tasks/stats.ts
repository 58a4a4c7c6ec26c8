import { type SQL, sql } from "drizzle-orm";
import type { HostStats, StepFigures } from "../../api/gen/rigmesh/v1/tasks.js";
import { ensure } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { ActiveRuns } from "../runs/active-runs.js";
import { runs } from "../runs/tables.js";
import { addUp, figuresOf, TOTALS, type Totals, totalMs } from "./figures.js";
import { itemTotals } from "./item-totals.js";
import { stepTotals } from "./step-totals.js";

const MOST_ROWS = 1000;

function endedRuns(since: number): SQL {
  return sql`(select status = 'failed' as failed, 1 as attempts, greatest(finished_at - started_at, 0) as ms from ${runs}
    where finished_at is not null and finished_at >= ${since} and status <> 'canceled') ended`;
}

async function stepFigures(db: Database, activeRuns: ActiveRuns, since: number): Promise<StepFigures[]> {
  const found = new Map<string, StepFigures>();
  const entry = (workflow: string, step: string, totals?: Totals): StepFigures =>
    ensure(found, `${step}/${workflow}`, () => ({ workflow, step, figures: figuresOf(totals), open: 0 }));
  for (const row of slowestFirst(await stepTotals(db, since)).slice(0, MOST_ROWS + 1))
    entry(row.workflow, row.step, row.totals);
  for (const { name, openSteps } of activeRuns.loads()) for (const step of openSteps()) entry(name, step).open++;
  return [...found.values()];
}

function slowestFirst<Row extends { totals: Totals }>(rows: Row[]): Row[] {
  return rows
    .map((row) => ({ row, ms: totalMs(row.totals) }))
    .sort((a, b) => b.ms - a.ms)
    .map(({ row }) => row);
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
  const ofItems = await itemTotals(db, host, since);
  const destinations = slowestFirst([...ofItems].map(([destination, totals]) => ({ destination, totals })));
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
