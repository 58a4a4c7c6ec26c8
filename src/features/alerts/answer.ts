import { alertGone, alertVersion } from "../../api/alerts.js";
import type { Caller } from "../../api/caller.js";
import { oneOf, RigError } from "../../api/errors.js";
import type { Answered, AnswerRequest } from "../../api/gen/rigmesh/v1/alerts.js";
import { checkSize } from "../../api/limits.js";
import { triple } from "../../api/names.js";
import { checkSeen } from "../../api/seen.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "./alerts.js";
import { loadAlerts } from "./list.js";
import type { AlertRow } from "./tables.js";

/** The open alert that `id` names: by its own id, or by its subject if only one alert of that has the choice. */
async function findAlert(alerts: Alerts, id: string, choice: string): Promise<AlertRow> {
  const found = await loadAlerts(alerts.store.db, [id, ...alerts.about(id)]);
  const fitting = found.filter(({ choices }) => choices.some((offered) => offered.id === choice));
  const [alert, another] = fitting.length > 0 ? fitting : found.slice(0, 1);
  if (!alert) throw alertGone(id);
  if (!another) return alert;
  const named = fitting.map((one) => `${one.id} (${one.code})`).join(", ");
  throw new RigError("invalid_argument", `${id} has more than one alert.`, `Name one of them: ${named}.`);
}

/** Carries out an answer to an alert of this host. The caller must be known to be an operator. */
export async function answerAlert(alerts: Alerts, request: AnswerRequest, caller: Caller): Promise<Answered> {
  const { text, env } = request;
  checkSize("answer", text);
  await alerts.ready;
  const alert = await findAlert(alerts, request.id, request.choice);
  const { id, code, subject, choices } = alert;
  const offered = choices.map((one) => one.id);
  const choice = choices[offered.indexOf(oneOf("choice of this alert", request.choice, offered))];
  const definition = alerts.definitions.get(code);
  if (!choice || !definition) throw alertGone(id);
  checkSeen(caller, id, alertVersion(alert));
  if (choice.needsText && text === undefined)
    throw new RigError("answer_required", `The choice ${choice.id} needs text.`, 'Add --text "...".');

  const checkOpen = (tx?: Transaction): void => {
    if (alerts.open.get(code, subject, tx)?.id !== id) throw alertGone(id);
  };
  let recorded = false;
  // The text is left out, because it may be a password.
  const emit = (tx: Transaction): void => {
    tx.emit("alert.answered", id, { code, subject, choice: choice.id, by: triple(caller) });
    tx.afterCommit(() => (recorded = true));
  };
  const record = (tx: Transaction): void => {
    checkOpen(tx);
    emit(tx);
  };
  await alerts.answering.run(id, async () => {
    checkOpen();
    await definition.answer({ alert, choice: choice.id, text, caller, env, record });
    if (!recorded) await alerts.store.write(emit);
  });
  return { id, code, host: alerts.host, subject, choice };
}
