import { isoTime } from "../../api/rpc.js";
import { decideRestart, recent } from "./restarts.js";
import type { Decision, HeldItem, Limit, SeatRecord, SeatView } from "./state.js";
import { noteTurn } from "./turns.js";

/** A limit that ends later than this needs a person. */
const LONG_LIMIT_MS = 6 * 3_600_000;
/** In ten minutes. A seat that is compacted by each word of its items is not told again and again. */
export const MOST_BRIEFINGS = 5;
/** Progress is not announced, so a stalled agent is looked at this often. */
const STALLED_RECHECK_MS = 30_000;
/** An agent that has yet to say that it is ready can read no reminder. One that never does counts as idle after this. */
const STARTING_MS = 60_000;

function dueAt(decision: Decision, time: number): void {
  decision.dueAt = Math.min(decision.dueAt, time);
}

/** Whether `time` has come. If it has not, the decision is due then. */
function reached(decision: Decision, time: number, now: number): boolean {
  if (time > now) dueAt(decision, time);
  return time <= now;
}

function decideLimited(decision: Decision, view: SeatView, limit: Limit): void {
  const { record } = decision;
  dueAt(decision, limit.until ?? Number.POSITIVE_INFINITY);
  const refusal = record.refusedFallback?.limit === limit.since ? record.refusedFallback.why : undefined;
  // A seat in the middle of a turn may yet finish its item.
  const resting = view.status !== "running" || view.activity === "idle";
  if (view.policy.fallback && !refusal && resting && view.items.some(({ movable }) => movable)) {
    decision.actions.push({ do: "fall-back" });
    return;
  }
  // A limit with no known end must be in some alert, or nothing would ever end it.
  const endless = limit.until === null && (record.resume || view.mail !== "none");
  const holdsWork = view.items.length > 0 || (record.resume && !record.resume.moved) || endless;
  const needsPerson = limit.until === null || limit.until - limit.since > LONG_LIMIT_MS || refusal;
  if (!holdsWork || !needsPerson || record.acceptedLimit === limit.since) return;
  const end = limit.until === null ? "with no known end" : `until ${isoTime(limit.until)}`;
  const detail = [record.resume?.detail, refusal && `Its fallback could not take the work: ${refusal}`];
  decision.alert = {
    code: "seat.limited",
    since: limit.since,
    what: `is at its usage limit, ${end}`,
    detail: detail.filter(Boolean).join("\n"),
  };
}

/** Sends the one prompt that a reset and a turn that was cut short call for between them. */
function decidePrompt(decision: Decision, view: SeatView, now: number): void {
  const { record } = decision;
  const { resume } = record;
  if (resume && (view.activity !== "idle" || !reached(decision, resume.at, now))) return;
  if (resume?.cause === "full") {
    record.resume = { ...resume, cause: "compacted" };
    decision.actions.push({ do: "compact" });
    return;
  }
  const items = view.items.flatMap(({ id, claimed }) => (claimed ? id : []));
  const latest = view.signals?.reset;
  const briefings = recent(record.briefings, now);
  const briefed = latest && latest.at !== record.resetAt && items.length > 0 && briefings.length < MOST_BRIEFINGS;
  record.resetAt = latest?.at ?? record.resetAt;
  if (briefed) record.briefings = [...briefings, now];
  delete record.resume;
  if (!briefed && (!resume || (resume.moved && items.length === 0))) return;
  record.attendedAt = now;
  decision.actions.push({ do: "prompt", cause: resume?.cause, reset: briefed ? latest.cause : undefined, items });
}

function decideSilence(decision: Decision, { signals, since, policy }: SeatView, now: number): void {
  // An agent that reports no progress at all cannot be judged by it.
  if (!signals?.progressAt) return;
  const lastSign = Math.max(signals.progressAt, since, decision.record.attendedAt);
  if (!reached(decision, lastSign + policy.silentAfterMs, now)) return;
  const what = `has shown no progress since ${isoTime(lastSign)}`;
  decision.alert = { code: "seat.stalled", since: lastSign + policy.silentAfterMs, what, detail: signals.retrying };
  dueAt(decision, now + Math.min(policy.silentAfterMs, STALLED_RECHECK_MS));
}

/** What an idle seat should be working on. Pending items wait their turn behind a claim. */
function owedItems(items: HeldItem[]): HeldItem[] {
  const owed = items.filter(({ mine, waits }) => mine && !waits);
  return owed.some(({ claimed }) => claimed) ? owed.filter(({ claimed }) => claimed) : owed;
}

/** A seat is not idle while it waits, and the news that ends a wait may take a moment to reach it. */
function noteWaits(record: SeatRecord, { items }: SeatView, now: number): void {
  if (items.some(({ id, waits }) => !waits && record.waiting?.includes(id))) record.waitEndedAt = now;
  record.waiting = items.flatMap(({ id, waits }) => (waits ? id : []));
  if (record.waiting.length === 0) delete record.waiting;
}

function decideIdle(decision: Decision, view: SeatView, now: number): void {
  const { record } = decision;
  const since = view.since + (view.activity === "unknown" ? STARTING_MS : 0);
  const idleSince =
    view.mail === "arriving" ? now : Math.max(since, record.turnAt, record.attendedAt, record.waitEndedAt ?? 0);
  const reminderOf = (item: HeldItem): SeatRecord["reminders"][number] | undefined =>
    record.reminders.find(({ id, claimed }) => id === item.id && claimed === item.claimed);
  const owed = owedItems(view.items);
  const late = owed.filter(({ changedAt }) =>
    reached(decision, Math.max(idleSince, changedAt) + view.policy.idleAfterMs, now),
  );
  if (late.length > 0 && !late.some(reminderOf)) {
    // One reminder names them all, so items that came moments apart do not bring one each.
    const fresh = owed.filter((item) => !reminderOf(item));
    record.reminders.push(...fresh.map(({ id, claimed }) => ({ id, claimed, told: false })));
    record.attendedAt = now;
    decision.actions.push({ do: "remind", items: owed.map(({ id }) => id) });
    dueAt(decision, now + view.policy.idleAfterMs);
    return;
  }
  for (const item of late) {
    const reminder = reminderOf(item);
    if (!reminder) continue;
    record.stuck.push(item.id);
    if (!reminder.told) decision.actions.push({ do: "tell-source", item: item.id });
    reminder.told = true;
  }
}

/** Everything that the node does for a seat by itself. It is pure, and safe to call at any time and any number of times. */
export function decide(before: SeatRecord, view: SeatView, now: number): Decision {
  const record: SeatRecord = { ...structuredClone(before), stuck: [] };
  const decision: Decision = { record, actions: [], dueAt: Number.POSITIVE_INFINITY };
  decideRestart(decision, view, now);
  if (!view.policy.watched) return decision;
  noteWaits(record, view, now);
  const open = record.reminders.filter(({ id }) => view.items.some((item) => item.id === id));
  // A reminder after which an item went has helped, so the others may have another.
  if (open.length < record.reminders.length) record.reminders = open.filter(({ told }) => told);

  const running = view.status === "running";
  if (running && view.launchId !== record.launchId) {
    Object.assign(record, { launchId: view.launchId, failures: 0 });
    delete record.trouble;
  }
  const limit = running ? noteTurn(decision, view, now) : view.limit;
  if (limit) decideLimited(decision, view, limit);
  if (!running || limit) return decision;
  if (view.held) {
    // A move holds the seat until its turn ends, which one that hangs never does.
    if (view.activity === "running") decideSilence(decision, view, now);
    return decision;
  }

  if (record.trouble) {
    const { kind, since, detail } = record.trouble;
    decision.alert =
      kind === "signed_out"
        ? { code: "seat.signed_out", since, detail, what: "is signed out: the model refuses its login" }
        : { code: "seat.stalled", since, detail, what: "has stopped, because its model keeps failing" };
    return decision;
  }
  decidePrompt(decision, view, now);
  if (view.activity === "running") decideSilence(decision, view, now);
  else if (view.activity !== "needs_input" && !record.resume) decideIdle(decision, view, now);
  return decision;
}

/** The record of a seat that a person has seen to. */
export function afresh({ trouble: _dropped, ...record }: SeatRecord, now: number): SeatRecord {
  return { ...record, failures: 0, attendedAt: now };
}

/** The same, with a prompt to try again at `at`. */
export function tryAgain(record: SeatRecord, now: number, at = now): SeatRecord {
  return { ...afresh(record, now), resume: { cause: "answer", since: now, at } };
}
