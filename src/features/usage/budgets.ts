import { EventEmitter } from "node:events";
import { alertGone } from "../../api/alerts.js";
import type { BudgetLimit } from "../../api/gen/rigmesh/v1/usage.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import type { AlertSource, Answer } from "../alerts/definition.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import { rigOf, type Standing, standingOf } from "./breach.js";
import { budgetAlert, holdReason, occurrenceOf, raisedLimit } from "./budget-alert.js";
import type { HeldItems } from "./held-items.js";
import { budgetAnswers } from "./tables.js";

/**
 * Decides which seats have spent too much. Nothing of that is stored but people's answers: it follows from the sums and
 * the rigs' plans. `change` names each seat whose hold may have begun or ended, and `judged` follows each look at the sums.
 */
export class Budgets extends EventEmitter<{ change: [seat: string]; judged: [] }> {
  /** By rig, pool or seat. */
  readonly standings = new Map<string, Standing>();
  /** The limits that this host asks about, by their subject. */
  readonly limits = new Map<string, BudgetLimit[]>();
  readonly #alert: AlertSource;
  readonly #review: Schedule;

  constructor(
    private readonly store: Store,
    private readonly registry: SeatRegistry,
    private readonly held: HeldItems,
    alerts: Alerts,
    timer: Timer,
  ) {
    super();
    const answer = (given: Answer): Promise<void> => store.write((tx) => this.#answer(tx, given));
    this.#alert = alerts.define({ code: "budget.reached", severity: "warning", kind: "seat", answer });
    this.#review = timer.schedule("budgets", () => this.reviewAll());
    registry.onSave.push(async (tx) => tx.afterCommit(() => this.#review.scan()));
    registry.layouts.on("change", () => this.#review.scan());
  }

  /** Why the seat is to be sent nothing. */
  holdOn(seat: string): string | undefined {
    if (this.standings.size === 0) return undefined;
    const breach = this.#subjectsOf(seat).flatMap((subject) => this.standings.get(subject)?.breach ?? [])[0];
    return breach && holdReason(breach);
  }

  /** Call it in the transaction that changes what these seats have spent. */
  async review(tx: Transaction, seats: Iterable<string>): Promise<void> {
    for (const subject of new Set([...seats].flatMap((seat) => this.#subjectsOf(seat)))) await this.#judge(tx, subject);
  }

  /** The same where another host's word has changed it. */
  async reviewRig(tx: Transaction, rig: string): Promise<void> {
    for (const subject of this.#subjectsIn(rig)) await this.#judge(tx, subject);
  }

  /** Gives the time of the next review, if there is a budget. */
  reviewAll(): Promise<number | undefined> {
    return this.store.write(async (tx) => {
      const subjects = new Set(this.registry.allRigs().flatMap(({ name }) => this.#subjectsIn(name)));
      this.#alert.keepOnly(tx, (subject) => subjects.has(subject));
      const ends: number[] = [];
      for (const subject of new Set([...subjects, ...this.standings.keys(), ...this.limits.keys()]))
        ends.push(await this.#judge(tx, subject));
      return subjects.size > 0 ? Math.min(...ends) : undefined;
    });
  }

  stop(): Promise<void> {
    return this.#review.stop();
  }

  #subjectsOf(seat: string): string[] {
    const entry = this.registry.find(seat);
    if (!entry || !this.registry.rig(entry.rig)?.plan.budgets?.length) return [];
    return [entry.rig, ...(entry.pool ? [entry.pool] : []), seat];
  }

  /** Those of this host's seats, and at the home of a rig across hosts also the rig and its pools. */
  #subjectsIn(rig: string): string[] {
    const { layouts } = this.registry;
    const own = this.registry.seatsOf(rig).flatMap(({ plan }) => this.#subjectsOf(plan.name));
    const owners = this.registry.rig(rig)?.plan.budgets?.map(({ owner }) => owner) ?? [];
    return [...new Set([...own, ...owners.filter((owner) => layouts.get(rig)?.hostOf(owner) === layouts.self)])];
  }

  /** Resolves to when its day ends. */
  async #judge(tx: Transaction, subject: string): Promise<number> {
    const standing = await standingOf(tx, this.registry, this.held, subject);
    const { breach, used, dayEndsAt } = standing;
    const { layouts } = this.registry;
    const rig = rigOf(subject);
    // Every host holds its own seats, and only the home asks about the rig or a pool.
    const isOurs = (layouts.get(rig)?.hostOf(subject) ?? layouts.self) === layouts.self;
    const asks = this.registry.rig(rig)?.up && isOurs;
    if (!breach || breach.quiet || !asks) this.#alert.clear(tx, subject);
    else if (this.#alert.occurrence(subject, tx) !== occurrenceOf(breach)) this.#alert.raise(tx, budgetAlert(breach));
    tx.afterCommit(() => {
      this.#review.dueAt(dayEndsAt);
      this.emit("judged");
      const limits = standing.limits.flatMap((limit) =>
        limit.kind === "price" ? [] : { ...limit, item: limit.about },
      );
      if (isOurs && limits.length > 0) this.limits.set(subject, limits);
      else this.limits.delete(subject);
      const before = this.standings.get(subject)?.breach;
      if (breach || used > 0) this.standings.set(subject, standing);
      else this.standings.delete(subject);
      if (!breach && !before) return;
      for (const { plan } of this.registry.seatsOf(rig)) {
        if ([rig, plan.pool, plan.name].includes(subject)) this.emit("change", plan.name);
      }
    });
    return dayEndsAt;
  }

  async #answer(tx: Transaction, { alert, choice, text, record }: Answer): Promise<void> {
    record(tx);
    const { breach, dayEndsAt } = await standingOf(tx, this.registry, this.held, alert.subject);
    if (!breach || occurrenceOf(breach) !== alert.occurrence) throw alertGone(alert.id);
    const { id, subject, kind, allowed } = breach;
    const raisedTo = choice === "raise" ? raisedLimit(breach, text) : allowed;
    tx.delete(budgetAnswers, id);
    tx.insert(budgetAnswers, { id, raisedTo, quietUntil: choice === "raise" ? tx.now : dayEndsAt });
    if (choice === "raise" && kind !== "price") tx.emit("budget.raised", subject, { limit: kind, to: raisedTo });
    await this.#judge(tx, subject);
  }
}
