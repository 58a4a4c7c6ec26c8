import { and, asc, eq, inArray, lt, type SQL, sql } from "drizzle-orm";
import type { Retention } from "../../platform/store/archive.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, DISMISS } from "../alerts/definition.js";
import { preview } from "../messages/notices.js";
import type { Engine } from "./engine.js";
import { HEAD, RESUME, type Resume, type RunSummary, senderOf } from "./step-alerts.js";
import { runs } from "./tables.js";

export const RUN_FAILED = "run.failed";

const UNSEEN_FAILURE = sql`status = 'failed' and not dismissed`;

export interface FailureAlerts {
  /** Takes one failed run out of the inbox, or all of them, and resolves to how many. */
  dismiss(id: string | undefined): Promise<number>;
  /** Dismisses the runs that are about to be archived. */
  retention: Retention;
}

function failureAlert(run: RunSummary): AlertDraft {
  const body = `${run.name} failed. ${run.error?.message}`;
  return {
    subject: run.id,
    since: run.finishedAt ?? run.startedAt,
    summary: preview(body),
    detail: [body, run.error?.hint].filter(Boolean).join("\n"),
    body,
    choices: [RESUME, DISMISS],
    from: senderOf(run),
    action: `rig resume ${run.id}   # or: rig inbox dismiss ${run.id}`,
  };
}

async function unseenFailures(tx: Transaction, where?: SQL): Promise<string[]> {
  const rows = await tx.db.select({ id: runs.id }).from(runs).where(and(UNSEEN_FAILURE, where)).orderBy(asc(runs.seq));
  return rows.map(({ id }) => id);
}

/** Runs that have failed and were neither resumed nor dismissed. */
export function defineFailureAlerts(alerts: Alerts, engine: Engine, resume: Resume): FailureAlerts {
  async function dismiss(tx: Transaction, where: SQL | undefined): Promise<number> {
    const ids = await unseenFailures(tx, where);
    for (const id of ids) {
      tx.update(runs, id, { dismissed: true });
      failed.clear(tx, id);
    }
    return ids.length;
  }

  const failed = alerts.define({
    code: RUN_FAILED,
    severity: "warning",
    kind: "step",
    answer: async ({ alert: { subject: id }, choice, env, record }) => {
      if (choice === RESUME.id) await resume({ id, env });
      else
        await alerts.store.write((tx) => {
          record(tx);
          return dismiss(tx, eq(runs.id, id));
        });
    },
    causes: {
      subjects: (tx) => unseenFailures(tx),
      describe: async (tx, ids) => {
        const wanted = and(inArray(runs.id, ids), UNSEEN_FAILURE);
        return (await tx.db.select(HEAD).from(runs).where(wanted)).map(failureAlert);
      },
    },
  });
  engine.transitions.onRun.push((tx, { row }) => {
    if (row.status === "failed" && !row.dismissed) failed.raise(tx, failureAlert(row));
    else failed.clear(tx, row.id);
  });
  return {
    dismiss: (id) => alerts.store.write((tx) => dismiss(tx, id === undefined ? undefined : eq(runs.id, id))),
    retention: (tx, cutoff) => dismiss(tx, lt(runs.finishedAt, cutoff)),
  };
}
