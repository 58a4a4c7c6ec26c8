import type { Condition } from "../seats/seat-monitor.js";
import { policyOf } from "../seats/spec/supervision.js";
import { willRestart } from "./restarts.js";
import type { Supervision } from "./supervision.js";

/** What a seat shows in place of its plain state, if anything. */
export function conditionOf(supervision: Supervision, name: string): Condition | undefined {
  const { seats, store } = supervision.parts;
  const seat = seats.registry.seat(name);
  const state = seats.monitor.stateOf(name);
  if (!seat || !state) return undefined;
  const record = supervision.records.get(name);
  const { restartAt, startFailure, trouble, resume } = record;
  const { since, status, activity, signals } = state;
  if (status === "exited") {
    const view = { policy: policyOf(seat.plan), exit: supervision.exitOf(seat) };
    if (supervision.supervisor(name)?.busy || willRestart(record, view, store.clock.now()))
      return { state: "restarting", since, until: typeof restartAt === "number" ? restartAt : undefined };
    return startFailure ? { state: "unstartable", since, detail: startFailure } : undefined;
  }
  if (status !== "running" || activity === "needs_input" || !seat.entry.watched) return undefined;
  if (activity === "running")
    return signals?.retrying ? { state: "failing", since, detail: signals.retrying } : undefined;
  const limit = supervision.limitOn(name);
  if (limit) return { state: "limited", since: limit.since, until: limit.until ?? undefined };
  if (trouble) return { state: "failing", since: trouble.since, detail: trouble.detail };
  if (!resume || resume.cause === "limit" || resume.cause === "hold") return undefined;
  return { state: "failing", since: resume.since, until: resume.at, detail: resume.detail };
}

/** Why the seat needs a person, as its alerts say. */
export function troubleOf(supervision: Supervision, name: string): string | undefined {
  const [stuck] = supervision.records.get(name).stuck;
  const what = supervision.supervisor(name)?.alert?.what ?? (stuck && `is idle with ${stuck}, in spite of a reminder`);
  return what && `${name} ${what}. See \`rig inbox\`.`;
}
