import { nameSome } from "../../base/name-some.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { type AlertDraft, choice, DISMISS } from "../alerts/definition.js";
import type { Context } from "./dependencies.js";
import { type Arrival, afterCancel, type Departure } from "./machine.js";

const NAMED = 5;

function describeMove({ names, rig, side, peer }: Departure | Arrival): string {
  const what = names.includes(rig) ? rig : nameSome(names, NAMED);
  return `The move of ${what} ${side === "source" ? "to" : "from"} ${peer}`;
}

function draftOf(
  move: Departure | Arrival,
  subject: string,
  state: string,
  choices: AlertDraft["choices"],
): AlertDraft {
  const summary = `${describeMove(move)} ${state}.`;
  const detail = `${move.problem?.message} ${move.problem?.hint}`;
  return { subject, summary, detail, body: `${summary}\n${detail}`, choices };
}

/** `move.stalled` lasts while a move has a problem, and `move.failed` follows one that was undone. */
export function defineMoveAlerts({ alerts, store, moves }: Context, retry: (rig: string) => void): void {
  const stalled = alerts.define({
    code: "move.stalled",
    severity: "warning",
    kind: "host",
    answer: ({ alert, choice: chosen, record }) =>
      store.write(async (tx) => {
        record(tx);
        await moves.change(tx, alert.subject, (move) => {
          tx.afterCommit(() => retry(move.rig));
          if (chosen === "cancel") return afterCancel(move, tx.now);
          return chosen === "now" && move.step === "waiting" ? { ...move, now: true, problem: undefined } : undefined;
        });
      }),
  });
  const failed = alerts.define({ code: "move.failed", severity: "warning", kind: "host", answer: alerts.dismiss });

  function show(tx: Transaction, move: Departure | Arrival): void {
    const { id, step, problem, names } = move;
    if (step === "waiting") failed.keepOnly(tx, (subject) => !names.includes(subject));
    if (!problem || step === "returning") stalled.clear(tx, id);
    else if (step === "waiting")
      stalled.raise(
        tx,
        draftOf(move, id, "waits", [choice("now", "Interrupt and move"), choice("cancel", "Stay here")]),
      );
    else stalled.raise(tx, draftOf(move, id, "has not finished", [choice("retry", "Try again now")]));
    if (problem && step === "returning") failed.raise(tx, draftOf(move, names.at(-1) ?? id, "was undone", [DISMISS]));
  }

  moves.onChange.push((tx, before, after) => {
    if (after && after.step !== "expected") show(tx, after);
    else if (before) stalled.clear(tx, before.id);
  });
}
