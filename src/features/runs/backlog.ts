import type { Backlog } from "../../api/gen/rigmesh/v1/tasks.js";
import type { ActiveRuns } from "./active-runs.js";

/** The backlog of runs, from memory. */
export function runBacklog(activeRuns: ActiveRuns): Pick<Backlog, "runsRunning" | "runsWaiting" | "stepsReady"> {
  const backlog = { runsRunning: 0, runsWaiting: 0, stepsReady: 0 };
  for (const { status, stepsReady } of activeRuns.loads()) {
    backlog[status === "waiting" ? "runsWaiting" : "runsRunning"]++;
    backlog.stepsReady += stepsReady;
  }
  return backlog;
}
