import { backoffMs } from "../../base/backoff.js";
import type { TurnEnd } from "../seats/runtimes/signals.js";
import type { Decision, Limit, SeatView } from "./state.js";

const MOST_RETRIES = 3;
const FIRST_PAUSE_MS = 5000;
/** A turn that meets a limit this soon after it was told to go on counts as a failure. */
const RELAPSE_MS = 10 * 60_000;

/** The limit of an account that has `present`, once a seat of it has met one that ends at `until`. */
export function extendLimit(present: Limit | undefined, until: number | null, now: number): Limit {
  if (!present) return { since: now, until };
  const ends = [present.until, until].flatMap((end) => end ?? []);
  return { since: present.since, until: ends.length > 0 ? Math.max(...ends) : null };
}

function noteFailure({ record }: Decision, view: SeatView, turn: TurnEnd, now: number): void {
  const { detail = "The model failed." } = turn;
  const since = record.resume?.since ?? now;
  // Messages can fail a seat's turns too. They use up no try, and put none off.
  const owed = record.resume?.cause;
  if (owed === "full" || (owed === "error" && turn.outcome !== "context_full")) return;
  delete record.resume;
  if (record.trouble?.kind === "failing") return;
  delete record.trouble;
  if (++record.failures > MOST_RETRIES) {
    record.trouble = { kind: "failing", since, detail };
    return;
  }
  const full = turn.outcome === "context_full";
  const firstMs = Math.min(FIRST_PAUSE_MS, view.policy.idleAfterMs);
  const pauseMs = full && record.failures === 1 ? 0 : backoffMs({ firstMs, maxMs: 60_000 }, record.failures);
  record.resume = { cause: full ? "full" : "error", since, at: now + pauseMs, detail };
}

function noteLimit(decision: Decision, view: SeatView, turn: TurnEnd, now: number): Limit | undefined {
  const { record } = decision;
  if (record.resume?.cause !== "limit")
    record.failures = now - record.attendedAt < RELAPSE_MS ? record.failures + 1 : 0;
  delete record.trouble;
  record.resume = { cause: "limit", since: now, at: now, detail: turn.detail };
  // A model whose resets keep bringing no relief is not believed any more.
  const until = record.failures > MOST_RETRIES ? null : (turn.resetsAt ?? null);
  if (until !== null && until <= now) return view.limit;
  decision.actions.push({ do: "limit", until });
  return extendLimit(view.limit, until, now);
}

/** Takes in how the last turn ended, if that is news. Gives the account's limit as it then stands. */
export function noteTurn(decision: Decision, view: SeatView, now: number): Limit | undefined {
  const { record } = decision;
  const turn = view.signals?.turn;
  if (!turn || turn.at === record.turnAt) return view.limit;
  record.turnAt = turn.at;
  const cause = record.resume?.cause;
  switch (turn.outcome) {
    case "limited":
      // A reset that had passed when the model named it says nothing of when to try again.
      if ((turn.resetsAt ?? Number.POSITIVE_INFINITY) > turn.at) return noteLimit(decision, view, turn, now);
      noteFailure(decision, view, turn, now);
      return view.limit;
    case "failed":
    case "context_full":
      noteFailure(decision, view, turn, now);
      return view.limit;
    case "signed_out":
      delete record.resume;
      if (record.trouble?.kind !== "signed_out")
        record.trouble = { kind: "signed_out", since: now, detail: turn.detail ?? "" };
      return view.limit;
    case "interrupted":
      // A person who stops a turn does not want it tried again.
      if (cause === "error" || cause === "full") delete record.resume;
      return view.limit;
    case "completed":
      // For some agents a compaction is a turn.
      if (cause === "compacted") return view.limit;
      record.failures = 0;
      delete record.trouble;
      delete record.resume;
      if (cause !== "limit" || !view.limit) return view.limit;
      // The model has answered the very seat that it refused, so the limit is over.
      decision.actions.push({ do: "lift" });
      return undefined;
  }
}
