import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { choice } from "../alerts/definition.js";

const CODE = "notifier.failed";
/** A shorter pause is a passing fault. The backoff gets here after a minute of failures. */
const LASTING_PAUSE_MS = 60_000;

/** Sending notifications, or hearing the taps on their buttons. */
type Duty = "send" | "hear";

export interface NotifierAlerts {
  /** Call it after each failure, with the pause that follows. */
  failed(tx: Transaction, notifier: string, duty: Duty, pauseMs: number): void;
  clear(tx: Transaction, notifier: string, duty: Duty): void;
  isOpen(notifier: string, duty: Duty): boolean;
}

function subjectOf(notifier: string, duty: Duty): string {
  return duty === "send" ? notifier : `${notifier}/answers`;
}

/** Such an alert is for every notifier but that one. */
export function saysItCannotSend({ code, subject }: { code: string; subject: string }, notifier: string): boolean {
  return code === CODE && subject === subjectOf(notifier, "send");
}

/** Any peer can read alerts, so these name neither the server nor what it said. */
export function defineNotifierAlerts(alerts: Alerts, test: (notifier: string) => Promise<void>): NotifierAlerts {
  const source = alerts.define({
    code: CODE,
    severity: "warning",
    kind: "host",
    answer: ({ alert }) => test(alert.subject.split("/")[0] ?? ""),
  });
  return {
    failed(tx, notifier, duty, pauseMs) {
      const subject = subjectOf(notifier, duty);
      if (pauseMs < LASTING_PAUSE_MS || source.occurrence(subject, tx) !== undefined) return;
      const what = duty === "send" ? "cannot send" : "cannot hear answers, so its buttons do nothing";
      const summary = `The notifier ${notifier} ${what}.`;
      const detail = `${summary}\nIt keeps trying. \`rig notify ls\` on ${alerts.host} says why.`;
      source.raise(tx, { subject, summary, detail, choices: [choice("retry", "Send a test")] });
    },
    clear: (tx, notifier, duty) => source.clear(tx, subjectOf(notifier, duty)),
    isOpen: (notifier, duty) => source.occurrence(subjectOf(notifier, duty)) !== undefined,
  };
}
