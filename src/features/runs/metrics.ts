import type { Counter } from "prom-client";
import type { Instruments, Reading } from "../../platform/metrics/instruments.js";
import { runBacklog } from "./backlog.js";
import type { Engine } from "./engine.js";

/** From a pure action to an agent's working day. */
const STEP_SECONDS = [0.01, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 14_400];
const RUN_OUTCOMES = ["succeeded", "failed", "canceled"];
const STEP_OUTCOMES = ["succeeded", "skipped", "retrying", "waiting", "failed", "canceled"];

export function runMetrics(
  make: Instruments,
  { engine: { actions, activeRuns, transitions } }: { engine: Engine },
): void {
  make.gauge({ name: "rig_runs_active", help: "Runs that have not ended.", label: "status" }, (): Reading[] => {
    const { runsRunning, runsWaiting } = runBacklog(activeRuns);
    return [
      ["running", runsRunning],
      ["waiting", runsWaiting],
    ];
  });
  make.gauge(
    { name: "rig_run_steps_ready", help: "Steps that could start, and wait for a slot." },
    () => runBacklog(activeRuns).stepsReady,
  );

  const runs = make.counter({ name: "rig_runs_total", help: "Runs that ended.", label: "status" }, RUN_OUTCOMES);
  const runTimes = make.histogram(
    { name: "rig_run_duration_seconds", help: "From a run's start until it succeeded or failed." },
    STEP_SECONDS,
  );
  transitions.on("run", ({ status, durationMs }) => {
    if (RUN_OUTCOMES.includes(status)) runs.inc({ status });
    if (durationMs !== undefined && status !== "canceled") runTimes.observe(durationMs / 1000);
  });

  const steps = make.counter(
    { name: "rig_run_steps_total", help: "Outcomes of steps' attempts.", label: "status" },
    STEP_OUTCOMES,
  );
  const durations = make.histogram(
    { name: "rig_run_step_duration_seconds", help: "From a step's first attempt to its end.", label: "action" },
    STEP_SECONDS,
  );
  const byAction = (name: `rig_${string}`, help: string): Counter =>
    make.counter({ name, help, label: "action" }, [...actions.keys()]);
  const finished = byAction("rig_run_steps_finished_total", "Steps that succeeded, or failed their last attempt.");
  const failures = byAction("rig_run_steps_failed_total", "Steps that failed their last attempt.");
  transitions.on("step", ({ action, status, failed, durationMs }) => {
    steps.inc({ status });
    const failure = failed && status !== "retrying" && status !== "canceled";
    if (failure || status === "succeeded") finished.inc({ action });
    if (failure) failures.inc({ action });
    if (durationMs !== undefined) durations.observe({ action }, durationMs / 1000);
  });
}
