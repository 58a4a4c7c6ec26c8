import type { HostStats, StepFigures } from "../../api/gen/rigmesh/v1/tasks.js";
import { ensure } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { ActiveRuns } from "../runs/active-runs.js";
import { addUp, figuresOf, type Totals, totalMs } from "./figures.js";
import { itemTotals } from "./item-totals.js";
import { runTotals, type StepTotals } from "./run-totals.js";

const MOST_ROWS = 1000;

function stepFigures(ended: StepTotals[], activeRuns: ActiveRuns): StepFigures[] {
  const found = new Map<string, StepFigures>();
  const entry = (workflow: string, step: string, totals?: Totals): StepFigures =>
    ensure(found, `${step}/${workflow}`, () => ({ workflow, step, figures: figuresOf(totals), open: 0 }));
  for (const row of slowestFirst(ended).slice(0, MOST_ROWS + 1)) entry(row.workflow, row.step, row.totals);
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
  const { runs, steps } = await runTotals(db, since);
  const ofSteps = stepFigures(steps, activeRuns);
  const ofItems = await itemTotals(db, host, since);
  const destinations = slowestFirst([...ofItems].map(([destination, totals]) => ({ destination, totals })));
  return {
    runs: figuresOf(runs),
    items: figuresOf(addUp(destinations.map(({ totals }) => totals))),
    steps: ofSteps.slice(0, MOST_ROWS),
    destinations: destinations
      .slice(0, MOST_ROWS)
      .map(({ destination, totals }) => ({ destination, figures: figuresOf(totals) })),
    more: Math.max(ofSteps.length, destinations.length) > MOST_ROWS,
  };
}
