import { RigError } from "../../api/errors.js";
import type { Choice } from "../../api/gen/rigmesh/v1/alerts.js";
import type { Severity } from "../../api/severity.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { type AlertSource, type Answer, choice } from "../alerts/definition.js";
import { REASSIGN } from "../queue/alert-choices.js";
import { RESTART, restartAsAnswer } from "../seats/alerts.js";
import { policyOf } from "../seats/spec/supervision.js";
import { afresh, tryAgain } from "./decide.js";
import { describeProgress, locateRelief, moveItem } from "./fallback.js";
import { GO_ON } from "./prompts.js";
import type { SeatAlert, SeatRecord } from "./state.js";
import type { Supervision } from "./supervision.js";
import { workOf } from "./work.js";

const INTERRUPT = choice("interrupt", "Interrupt it");
const RETRY = choice("retry", "Try again");
const WAIT = choice("wait", "Wait");
/** How long `wait` waits for what has no known end. */
const WAIT_MS = 3_600_000;

/** The alerts that decisions raise, and their answers. A seat has at most one of them. */
export class SupervisionAlerts {
  readonly #sources = new Map<SeatAlert["code"], { source: AlertSource; choices: Choice[] }>();

  constructor(private readonly supervision: Supervision) {
    this.#define("seat.stalled", "warning", [INTERRUPT, RESTART, WAIT], (answer) => this.#answerStalled(answer));
    this.#define("seat.signed_out", "critical", [RETRY], (answer) => this.#change(answer, tryAgain));
    this.#define("seat.limited", "warning", [REASSIGN, RETRY, WAIT], (answer) => this.#answerLimited(answer));
  }

  /** Makes `alert` the seat's only one. */
  show(tx: Transaction, seat: string, alert: SeatAlert | undefined): void {
    for (const [code, { source, choices }] of this.#sources) {
      if (alert?.code !== code) {
        source.clear(tx, seat);
        continue;
      }
      const { since, what, detail } = alert;
      const occurrence = `${since} ${what}`;
      if (source.occurrence(seat, tx) === occurrence) continue;
      const from = { seat, host: this.supervision.parts.itemStore.self };
      const summary = `${seat} ${what}.`;
      const body = detail ? `${summary}\n${detail}` : summary;
      source.raise(tx, { subject: seat, occurrence, since, summary, detail, body, choices, from });
    }
  }

  #define(
    code: SeatAlert["code"],
    severity: Severity,
    choices: Choice[],
    answer: (answer: Answer) => Promise<void>,
  ): void {
    const { supervision } = this;
    const source = supervision.parts.alerts.define({
      code,
      severity,
      kind: "seat",
      async answer(given) {
        await answer(given);
        await supervision.check(given.alert.subject);
      },
    });
    this.#sources.set(code, { source, choices });
  }

  #change({ alert, record }: Answer, next: (record: SeatRecord, now: number) => SeatRecord): Promise<void> {
    return this.supervision.parts.store.write((tx) => {
      record(tx);
      return this.supervision.records.change(tx, alert.subject, (before) => next(before, tx.now));
    });
  }

  async #answerStalled(answer: Answer): Promise<void> {
    const { supervision } = this;
    const { alert, choice, text, caller } = answer;
    if (choice === RESTART.id) return restartAsAnswer(supervision.parts.seats, answer);
    if (choice === WAIT.id) {
      return this.#change(answer, (record, now) =>
        record.trouble ? tryAgain(record, now, now + WAIT_MS) : { ...record, attendedAt: now },
      );
    }
    // Sent as the operator's words: an agent that was stopped takes no one else's to go on.
    await supervision.interrupt(alert.subject, caller, text ?? GO_ON);
    await supervision.parts.store.write((tx) =>
      supervision.records.change(tx, alert.subject, (record) => afresh(record, tx.now)),
    );
  }

  async #answerLimited(answer: Answer): Promise<void> {
    const { accounts, records, parts } = this.supervision;
    const { alert, choice, record } = answer;
    if (choice === REASSIGN.id) return this.#reassign(answer);
    const { account } = policyOf(parts.seats.registry.requireSeat(alert.subject).plan);
    return parts.store.write(async (tx) => {
      record(tx);
      const limit = await accounts.load(tx, account);
      if (choice === RETRY.id) await accounts.endAt(tx, account, tx.now);
      else if (limit?.until === null) await accounts.endAt(tx, account, tx.now + WAIT_MS);
      const acceptedLimit = limit?.since ?? 0;
      await records.change(tx, alert.subject, (before) => ({ ...before, failures: 0, acceptedLimit }));
    });
  }

  async #reassign({ alert: { subject: name }, text = "", caller, record }: Answer): Promise<void> {
    const { supervision } = this;
    const { store, seats, itemStore } = supervision.parts;
    const seat = seats.registry.requireSeat(name);
    const to = locateRelief(supervision, text.trim());
    const move = { seat: name, to, caller, progress: await describeProgress(supervision.parts, seat) };
    // An item that the other host refuses comes back, and must not be sent round again.
    const moved = new Set<string>();
    for (let more = true; more; ) {
      more = await store.write(async (tx) => {
        const work = (await workOf(tx.db, seat.plan)).filter(({ id }) => !moved.has(id));
        if (moved.size === 0 && work.length === 0)
          throw new RigError("invalid_argument", `${name} has no item to reassign.`, "Answer with retry or wait.");
        if (moved.size === 0) record(tx);
        for (const item of work) await moveItem(tx, itemStore, item, move);
        await supervision.relieved(tx, seat, work);
        tx.afterCommit(() => {
          for (const { id } of work) moved.add(id);
        });
        return work.length > 0;
      });
    }
  }
}
