import type { Backlog } from "../../api/gen/rigmesh/v1/tasks.js";
import type { ActiveRuns } from "./active-runs.js";

/** The backlog of runs, from memory. */
export function runBacklog(activeRuns: ActiveRuns): Pick<Backlog, "runsRunning" | "runsWaiting" | "stepsReady"> {
  const backlog = { runsRunning: 0, runsWaiting: 0, stepsReady: 0 };
  for (const { row, ready, halted } of activeRuns.runs.values()) {
    backlog[row.status === "waiting" ? "runsWaiting" : "runsRunning"]++;
    if (!halted) backlog.stepsReady += ready.heavy.size + ready.light.size;
  }
  return backlog;
}
