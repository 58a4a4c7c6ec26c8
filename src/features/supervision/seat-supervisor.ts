import { nodeCaller } from "../../api/caller.js";
import { RigError, refusalOnly } from "../../api/errors.js";
import { mutex } from "../../base/mutex.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule } from "../../platform/timer/timer.js";
import { UNPAUSE_TOPIC } from "../messages/notices.js";
import type { Seat } from "../seats/seat.js";
import type { SeatState } from "../seats/seat-monitor.js";
import { policyOf } from "../seats/spec/supervision.js";
import { decide } from "./decide.js";
import { describeProgress, locateRelief, moveItem } from "./fallback.js";
import { lastOffers, ownWork } from "./pool-supervisor.js";
import { promptText, reminderText } from "./prompts.js";
import type { Action, Decision, HeldItem, SeatAlert, SeatView } from "./state.js";
import type { Supervision } from "./supervision.js";
import { tellSourceOfStuck } from "./tell-source.js";
import { extendLimit } from "./turns.js";
import { firstInLine, hasFallenBack, lastHandedOut } from "./work.js";

function explain({ message, hint }: RigError): string {
  return `${message} ${hint}`;
}

/** Shows one seat to `decide`, and carries out what that says. */
export class SeatSupervisor {
  readonly schedule: Schedule;
  /** A restart or a compaction is under way, and nothing more is decided until it ends. */
  #busy = false;
  #dueAt = Number.POSITIVE_INFINITY;
  #alert: SeatAlert | undefined;
  readonly #inTurn = mutex();

  constructor(
    private readonly supervision: Supervision,
    private readonly seat: Seat,
  ) {
    this.schedule = supervision.parts.timer.schedule(`supervision of ${seat.plan.name}`, () => this.check());
  }

  get busy(): boolean {
    return this.#busy;
  }

  get alert(): SeatAlert | undefined {
    return this.#alert;
  }

  get dueAt(): number | undefined {
    return Number.isFinite(this.#dueAt) ? this.#dueAt : undefined;
  }

  /** Resolves to when it is next due. `look` asks the seat itself, even if it has shown no change. */
  check(look = false): Promise<number> {
    return this.#inTurn(async () => {
      const { store, seats } = this.supervision.parts;
      const { name } = this.seat.plan;
      if (look || store.clock.now() >= this.#dueAt) seats.monitor.look(name);
      await seats.monitor.lookedAt([name]);
      const state = seats.monitor.stateOf(name);
      // The monitor is about to report a change.
      if (this.#busy || state?.status !== this.seat.status) return Number.POSITIVE_INFINITY;
      await this.#dismissLimit(state);
      const decision = await store.write((tx) => this.#decide(tx, state));
      this.#dueAt = decision?.dueAt ?? Number.POSITIVE_INFINITY;
      this.#alert = decision?.alert;
      const wanted = new Set(decision?.actions.map((action) => action.do));
      if (wanted.has("restart")) this.#meanwhile(this.#restart());
      if (wanted.has("compact")) this.#meanwhile(this.seat.control?.compact() ?? Promise.resolve());
      // After those, because a seat whose restart is under way has not been given up.
      this.supervision.decided(this.seat);
      if (wanted.has("fall-back")) await this.#fallBack();
      return this.#dueAt;
    });
  }

  /** The node alone says when the work goes on, so that it does so once, and not after it went to a fallback. */
  async #dismissLimit({ signals }: SeatState): Promise<void> {
    const turn = signals?.turn;
    const isNews = turn?.at !== this.supervision.records.get(this.seat.plan.name).turnAt;
    if (turn?.outcome === "limited" && (isNews || turn.continues)) await this.seat.control?.dismissLimit();
  }

  async #items(tx: Transaction): Promise<HeldItem[]> {
    const { supervision, seat } = this;
    const { name, pool } = seat.plan;
    const work = await ownWork(tx, supervision, seat.plan);
    if (work.length === 0) return [];
    const handedOut = await lastHandedOut(
      tx.db,
      name,
      supervision.parts.itemStore.self,
      Math.min(...work.map(({ seq }) => seq)),
    );
    const offered = pool === undefined ? undefined : await lastOffers(tx, supervision, pool);
    // A replica with a claim is offered nothing, and all of them may be waiting for the pool itself.
    const standIn = work.some(({ claimedBy }) => claimedBy !== null) ? name : undefined;
    return work.map((item) => ({
      id: item.id,
      claimed: item.claimedBy !== null,
      changedAt: item.updatedAt,
      waits: item.seq < (handedOut?.seq ?? 0) || supervision.namedWait(item, name) !== undefined,
      movable: !hasFallenBack(item),
      mine: item.claimedBy !== null || item.destination === name || (offered?.get(item.id)?.seat ?? standIn) === name,
    }));
  }

  async #decide(tx: Transaction, state: SeatState): Promise<Decision | undefined> {
    const { supervision, seat } = this;
    const { name } = seat.plan;
    if (supervision.parts.seats.registry.seat(name) !== seat) return undefined;
    const policy = policyOf(seat.plan);
    const { status, launchId, activity, signals } = state;
    const since = Math.max(state.since, supervision.parts.timer.wokeAt);
    const limit = policy.watched ? await supervision.accounts.load(tx, policy.account) : undefined;
    const items = policy.watched ? await this.#items(tx) : [];
    const held = supervision.otherHold(seat) !== undefined;
    const next = items.length > 0 || limit ? await firstInLine(tx.db, name) : undefined;
    const mail = !next ? "none" : next.stage === "handing" || next.reason === null ? "arriving" : "held";
    const exit = supervision.exitOf(seat);
    const view: SeatView = { policy, status, exit, launchId, activity, since, signals, limit, held, mail, items };
    let decision: Decision | undefined;
    await supervision.records.change(tx, name, async (before) => {
      decision = decide(before, view, tx.now);
      for (const action of decision.actions) await this.#inCommit(tx, action, view);
      supervision.seatAlerts.show(tx, name, decision.alert);
      await supervision.parts.stuck.setNeglected(tx, name, before.stuck, decision.record.stuck);
      return decision.record;
    });
    return decision;
  }

  async #inCommit(tx: Transaction, action: Action, { policy, limit, items }: SeatView): Promise<void> {
    const { accounts, parts } = this.supervision;
    const { itemStore } = parts;
    const { name } = this.seat.plan;
    const prompt = (body: string): Promise<void> => itemStore.messages.notify(tx, [{ to: name, body }]);
    switch (action.do) {
      case "restart":
        return tx.emit("supervision.restarted", name, { reason: this.seat.ending, count: action.count });
      case "prompt":
        tx.emit("supervision.prompted", name, { after: action.cause ?? action.reset, items: action.items });
        if (action.cause !== "hold") return prompt(promptText(action));
        return itemStore.messages.notify(tx, [
          { to: name, body: promptText(action), merge: { topic: UNPAUSE_TOPIC, subject: name } },
        ]);
      case "remind": {
        tx.emit("supervision.reminded", name, { items: action.items });
        const claimed = items.some((item) => item.claimed && action.items.includes(item.id));
        return prompt(reminderText(action.items, claimed));
      }
      case "tell-source":
        return tellSourceOfStuck(tx, itemStore, action.item, { seat: name, host: itemStore.self });
      case "compact":
        return tx.emit("supervision.compacted", name);
      case "limit":
        return accounts.set(tx, policy.account, extendLimit(limit, action.until, tx.now));
      case "lift":
        return accounts.endAt(tx, policy.account, tx.now);
      case "fall-back":
        return;
    }
  }

  async #restart(): Promise<void> {
    const { records, parts } = this.supervision;
    const { name } = this.seat.plan;
    const startFailure = await parts.seats.lifecycle.revive(name).then(
      (change) => (change?.outcome === "failed" ? change.detail : undefined),
      (error) => explain(RigError.from(error)),
    );
    if (startFailure && parts.seats.registry.seat(name) === this.seat)
      await parts.store.write((tx) => records.change(tx, name, (record) => ({ ...record, startFailure })));
  }

  /** If `work` fails, the seat is as it was, and the next decision counts that. */
  #meanwhile(work: Promise<unknown>): void {
    const { log, seats } = this.supervision.parts;
    const { name } = this.seat.plan;
    this.#busy = true;
    void work
      .catch((err) => log.warn({ err, seat: name }, "a seat could not be restarted or compacted"))
      .then(() => {
        this.#busy = false;
        seats.monitor.look(name);
        this.schedule.scan();
      });
  }

  /** Each move is its own record, so one that a crash cuts off is simply decided again. */
  async #fallBack(): Promise<void> {
    const { supervision, seat } = this;
    const { store, itemStore } = supervision.parts;
    const { name } = seat.plan;
    const { account, fallback = "" } = policyOf(seat.plan);
    const progress = await describeProgress(supervision.parts, seat);
    const moving = store.write(async (tx) => {
      if (!(await supervision.accounts.load(tx, account))) return;
      const to = locateRelief(supervision, fallback);
      const work = (await ownWork(tx, supervision, seat.plan)).filter((item) => !hasFallenBack(item));
      const move = { seat: name, to, caller: nodeCaller(itemStore.self), progress };
      for (const item of work) await moveItem(tx, itemStore, item, move);
      await supervision.relieved(tx, seat, work);
    });
    const refusal = await moving.catch(refusalOnly);
    if (refusal instanceof RigError) {
      const refusedFallback = { limit: supervision.limitOn(name)?.since ?? 0, why: explain(refusal) };
      await store.write((tx) => supervision.records.change(tx, name, (record) => ({ ...record, refusedFallback })));
    }
    this.schedule.scan();
  }
}
