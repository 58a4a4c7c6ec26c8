import { alertGone } from "../../api/alerts.js";
import { RigError } from "../../api/errors.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDefinition, type AlertDraft, type Answer, choice } from "../alerts/definition.js";
import type { Condition, SeatState } from "./seat-monitor.js";
import type { Seats } from "./seats.js";
import { seatStates } from "./tables.js";

/** Changes between working and idle are saved this late, so that a busy seat does not add a commit to each message. */
const SAVE_DELAY_MS = 1000;

export const RESTART = choice("restart", "Restart");

type Describe = (state: SeatState, condition?: Condition) => Omit<AlertDraft, "subject"> | undefined;

const asking: Describe = ({ prompt }) =>
  prompt && { occurrence: prompt.id, summary: prompt.summary, detail: prompt.detail, choices: prompt.choices };

const exited: Describe = ({ seat, status, since, ending }, condition) =>
  status !== "exited" || condition?.state === "restarting"
    ? undefined
    : {
        occurrence: String(since),
        summary: `${seat} ${ending}${condition ? ", and could not be restarted" : ""}.`,
        detail: condition?.detail,
        body: condition?.detail && `${seat} ${ending}, and could not be restarted.\n${condition.detail}`,
        choices: [RESTART],
        action: `rig restart ${seat}`,
      };

export async function restartAsAnswer({ lifecycle }: Seats, { alert: { subject: seat }, env }: Answer): Promise<void> {
  const options = { env: Object.keys(env).length > 0 ? env : lifecycle.lastEnvironment(seat) };
  const { outcome, detail } = await lifecycle.restart(seat, options);
  if (outcome !== "failed") return;
  throw new RigError("seat_not_running", `${seat} did not start: ${detail}`, `See \`rig capture ${seat}\`.`);
}

/** Stores what the monitor sees: each seat's state, and in the same commit its `seat.asking` or `seat.exited`. */
export class SeatAlerts {
  readonly #unsaved = new Set<string>();
  readonly #updaters: Array<(tx: Transaction, seat: string) => void> = [];
  readonly #saver: Loop;

  constructor(
    private readonly alerts: Alerts,
    private readonly seats: Seats,
    log: Log,
  ) {
    const { monitor, registry } = seats;
    this.#saver = new Loop("seat states", log, () => this.#save());
    this.#define({ code: "seat.asking", severity: "warning", answer: (answer) => this.#answerPrompt(answer) }, asking);
    this.#define(
      { code: "seat.exited", severity: "critical", answer: (answer) => restartAsAnswer(seats, answer) },
      exited,
    );
    monitor.on("change", (seat, before) => {
      this.#unsaved.add(seat);
      const now = monitor.stateOf(seat);
      const alerting = [before, now].some((state) => state && (asking(state) || exited(state)));
      // The first look at a seat settles the alerts that the last node left, and a seat that is new has none.
      if (alerting || (!before && now?.status !== "starting")) this.#saver.wake();
      else this.#saver.wakeIn(SAVE_DELAY_MS);
    });
    for (const seat of [...monitor.stored.keys(), ...registry.all().map(({ name }) => name)]) this.#unsaved.add(seat);
    this.#saver.wake();
  }

  /** Resolves once the seat's state is current and, if it is asking, its alert is stored. */
  async catchUp(seat: string): Promise<void> {
    await this.seats.monitor.catchUp([seat]);
    if (this.seats.monitor.stateOf(seat)?.prompt) await this.#save(seat);
  }

  async stop(): Promise<void> {
    await this.#saver.stop();
    // Without the database, the next node dates these states by their panes.
    await this.#save().catch(() => {});
  }

  /** A seat that the monitor has not been able to look at keeps its row and its alerts. */
  #isKnown(seat: string): boolean {
    return this.seats.monitor.stateOf(seat) !== undefined || !this.seats.registry.find(seat);
  }

  #define(definition: Omit<AlertDefinition, "kind">, describe: Describe): void {
    const { monitor, registry } = this.seats;
    const draftOf = (seat: string): AlertDraft | undefined => {
      const state = monitor.stateOf(seat);
      const draft = state && describe(state, monitor.conditionOf(seat));
      return draft && { subject: seat, since: state.since, from: { seat, host: this.alerts.host }, ...draft };
    };
    const source = this.alerts.define({
      kind: "seat",
      causes: {
        subjects: () => registry.all().flatMap(({ name }) => (draftOf(name) || !this.#isKnown(name) ? name : [])),
        describe: (_tx, names) => names.flatMap((name) => draftOf(name) ?? []),
      },
      ...definition,
    });
    this.#updaters.push((tx, seat) => {
      const draft = draftOf(seat);
      if (!draft) source.clear(tx, seat);
      // An exit's status can come after the exit, while a prompt never changes.
      else if (describe === exited || source.occurrence(seat, tx) !== draft.occurrence) source.raise(tx, draft);
    });
  }

  async #save(...alsoWanted: string[]): Promise<void> {
    const names = [...new Set([...this.#unsaved, ...alsoWanted])].filter((seat) => this.#isKnown(seat));
    if (names.length === 0) return;
    for (const seat of names) this.#unsaved.delete(seat);
    try {
      await this.alerts.store.write((tx) => {
        for (const seat of names) tx.delete(seatStates, seat);
        for (const seat of names) {
          const state = this.seats.monitor.stateOf(seat);
          if (state) tx.insert(seatStates, state);
          for (const update of this.#updaters) update(tx, seat);
        }
      });
    } catch (error) {
      for (const seat of names) this.#unsaved.add(seat);
      throw error;
    }
  }

  async #answerPrompt({ alert: { id, subject: seat, occurrence }, choice, text }: Answer): Promise<void> {
    const { monitor } = this.seats;
    await monitor.lookedAt([seat]);
    const prompt = monitor.stateOf(seat)?.prompt;
    if (prompt?.id !== occurrence || !(await prompt.answer(choice, text))) throw alertGone(id);
    monitor.answered(seat, prompt);
    // Whoever answered must not find the alert still listed. If this fails, the saver tries again.
    await this.#save(seat).catch(() => {});
  }
}
