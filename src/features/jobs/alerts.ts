import type { RigError } from "../../api/errors.js";
import type { Choice } from "../../api/gen/rigmesh/v1/alerts.js";
import { sha256 } from "../../base/secrets.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { AlertSource } from "../alerts/definition.js";
import { preview } from "../messages/notices.js";

/** Says that the job `subject` could not start its work. The same failure again changes nothing. */
export function raiseFailure(
  tx: Transaction,
  source: AlertSource,
  { what, subject, error, choices }: { what: string; subject: string; error: RigError; choices: Choice[] },
): void {
  const occurrence = sha256(error.message).slice(0, 16);
  if (source.occurrence(subject, tx) === occurrence) return;
  const text = `The ${what} ${subject} could not start its work. ${error.message}`;
  source.raise(tx, { subject, occurrence, summary: preview(text), detail: `${text}\n${error.hint}`, choices });
}
