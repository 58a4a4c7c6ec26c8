import { type Backoff, backoffMs } from "../../base/backoff.js";
import type { Decision, SeatRecord, SeatView } from "./state.js";

const MOST_RESTARTS = 3;
const WINDOW_MS = 10 * 60_000;
const PAUSES: Backoff = { firstMs: 1000, maxMs: 60_000 };

export function recent(times: number[], now: number): number[] {
  return times.filter((time) => time > now - WINDOW_MS);
}

/** Whether an exited seat will be started again with no help. */
export function willRestart(
  record: SeatRecord,
  { policy, exit }: Pick<SeatView, "policy" | "exit">,
  now: number,
): boolean {
  if (record.restartAt === "never" || policy.restart === "never" || exit === "unstarted") return false;
  return (exit === "crashed" || policy.restart === "always") && recent(record.restarts, now).length < MOST_RESTARTS;
}

export function decideRestart(decision: Decision, view: SeatView, now: number): void {
  const { record } = decision;
  if (view.status === "starting") return;
  if (view.status !== "exited") {
    // A person has started or stopped it, so it begins afresh.
    if (record.restartAt === "never" || view.status === "stopped") record.restarts = [];
    delete record.restartAt;
    delete record.startFailure;
    return;
  }
  if (!willRestart(record, view, now)) {
    record.restartAt = "never";
    return;
  }
  const restarts = recent(record.restarts, now);
  const at = typeof record.restartAt === "number" ? record.restartAt : now + backoffMs(PAUSES, restarts.length + 1);
  if (at > now) {
    record.restartAt = at;
    decision.dueAt = at;
    return;
  }
  delete record.restartAt;
  record.restarts = [...restarts, now];
  decision.actions.push({ do: "restart", count: record.restarts.length });
}
