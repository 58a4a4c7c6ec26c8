import { and, asc, eq, type SQL, sql } from "drizzle-orm";
import { shortId } from "../../api/ids.js";
import { OPERATOR } from "../../api/names.js";
import { ensure, indexBy } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { firstPage } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { preparedRows } from "../../platform/store/whole-rows.js";
import { isClear } from "../attachments/attachments.js";
import type { DeliveryOutcome } from "../seats/directory.js";
import { renderEnvelope } from "./envelope.js";
import type { LoopGuard } from "./loop-guard.js";
import { loadMessages } from "./message.js";
import type { MessageStore } from "./message-store.js";
import { bounce, UNPAUSE_TOPIC } from "./notices.js";
import { type Message, messages } from "./tables.js";

const IS_DUE = sql`stage in ('due', 'handing')`;
/** Only this many of a seat's newest messages get a new reason for waiting: the senders of older ones no longer watch. */
const REASONS_REFRESHED = 200;

const oldestWhere = (due: SQL) =>
  preparedRows(messages, {
    where: sql`key = any(array(
      select (select key from ${messages} where seat = wanted and ${due} order by seq limit 1)
      from unnest(${sql.placeholder("seats")}::text[]) wanted))`,
  });

/** The files of a forwarded message come from whichever host passed it on. */
const FILES_HOST = "case when messages.forwarded is null then messages.sender_host else t.from_host end";
const oldestDue = oldestWhere(IS_DUE);
const oldestClear = oldestWhere(
  sql`${IS_DUE} and ${isClear({ seq: "messages.seq", toSeat: "messages.seat", fromSeat: "messages.sender_seat", fromHost: FILES_HOST })}`,
);

interface Step {
  seat: string;
  delivery: SeatDelivery;
  /** Whether to begin the next delivery. */
  begin: boolean;
}

/** A class, so that the store does not take the message in it for data that a step writes. */
class SeatDelivery {
  /** How the last delivery ended. Kept until it is committed, so that an outage does not lose a known outcome. */
  finished?: { message: Message; outcome: DeliveryOutcome } | undefined;
  /** The last step failed, and may have been committed all the same. */
  inDoubt?: boolean;
  /** The key of a message that a step marked `handing`, for as long as it is certain not to have been handed over. */
  unsent?: string | undefined;
  /** The blocker that the seat's waiting messages already show. */
  heldFor?: string | undefined;
  /** How many messages are due or being handed over, while that is known without a read. */
  inLine?: 0 | 1 | undefined;
  /** The one message that the commit in progress has put in an empty line. */
  sole?: Message | undefined;
  /** It was marked `handing` in the commit that stored it, and the loop has yet to take it. */
  begun?: Message | undefined;

  constructor(readonly loop: Loop) {}

  /** Whether the delivery that has just ended was of the only message in line. */
  get hasEndedLine(): boolean {
    return this.inLine === 1 && this.finished !== undefined && this.finished.outcome.status !== "held";
  }
}

/**
 * One loop for each seat hands over its messages in order. A message is marked `handing` before it is handed over, so
 * one found in that stage is never sent blindly: the seat is asked whether it has it. For a seat that has
 * nothing waiting, the commit that stores the message also marks it.
 */
export class Delivery {
  readonly #deliveries = new Map<string, SeatDelivery>();
  readonly #scan: Loop;
  readonly #step: (step: Step) => Promise<Message | undefined>;
  #stopped = false;

  constructor(
    private readonly store: Store,
    private readonly messageStore: MessageStore,
    private readonly guard: LoopGuard,
    private readonly log: Log,
  ) {
    this.#step = store.operation((tx, steps: Step[]) => this.#commitSteps(tx, steps));
    this.#scan = new Loop("waiting messages", log, async () => {
      for (const { seat } of await store.db.selectDistinct({ seat: messages.seat }).from(messages).where(IS_DUE))
        this.#wake(seat);
    });
    messageStore.onChange.push((tx, message) => message.stage === "due" && this.#noteDue(tx, message));
    messageStore.on("arrive", (seat) => this.#wake(seat));
    messageStore.seats.on("change", (seat) => this.#deliveries.get(seat)?.loop.wake());
    store.on("recover", () => this.#scan.wake());
    this.#scan.wake();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    // The commit in progress may begin a delivery, which its loop must still take.
    await this.store.write(() => {}).catch(() => {});
    await Promise.all(
      [this.#scan, ...[...this.#deliveries.values()].map(({ loop }) => loop)].map((loop) => loop.stop()),
    );
  }

  #wake(seat: string): void {
    if (this.#stopped) return;
    const delivery: SeatDelivery = ensure(
      this.#deliveries,
      seat,
      () => new SeatDelivery(new Loop(`delivery to ${seat}`, this.log, () => this.#deliverAll(seat, delivery))),
    );
    delivery.inLine = undefined;
    delivery.loop.wake();
  }

  #noteDue(tx: Transaction, message: Message): void {
    const { seat, key } = message;
    const delivery = this.#deliveries.get(seat);
    if (!delivery) return;
    delivery.sole = delivery.inLine === 0 ? message : undefined;
    delivery.inLine = undefined;
    if (!delivery.sole) return;
    // Not sooner, because a later write of this commit may store a message that goes before this one.
    tx.beforeCommit(() => {
      const { seats, attachments } = this.messageStore;
      if (delivery.sole !== message || this.#stopped || attachments.mayBeFetching) return;
      if (seats.blocker(seat) || this.messageStore.movedAway(seat)) return;
      this.#markHanding(tx, delivery, key);
      tx.afterCommit(() => {
        delivery.begun = message;
        delivery.inLine = 1;
        delivery.loop.wake();
      });
    });
  }

  async #deliverAll(seat: string, delivery: SeatDelivery): Promise<void> {
    const { seats } = this.messageStore;
    if (delivery.begun) await this.#handOver(delivery, delivery.begun);
    if (!delivery.finished && this.messageStore.movedAway(seat)) {
      delivery.heldFor = undefined;
      while (!this.#stopped && (await this.store.write((tx) => this.#forwardNext(tx, seat))));
      return;
    }
    if (delivery.heldFor !== undefined && delivery.heldFor === this.messageStore.seats.blocker(seat)) return;
    delivery.heldFor = undefined;
    for (;;) {
      const blocker =
        delivery.finished?.outcome.status === "held"
          ? delivery.finished.outcome.reason
          : this.messageStore.seats.blocker(seat);
      const stopping = this.#stopped;
      const message = await this.#step({ seat, delivery, begin: !blocker && !stopping }).catch((error) => {
        delivery.inDoubt = true;
        throw error;
      });
      delivery.inDoubt = false;
      delivery.finished = undefined;
      this.messageStore.settled.notify(seat);
      if (!message || stopping) return;

      if (message.stage === "handing") {
        const outcome =
          OUTCOME_IF_DELIVERED[delivery.unsent === message.key ? "no" : await seats.wasDelivered(seat, message.key)];
        if (outcome) delivery.finished = { message, outcome };
        else await this.store.write((tx) => tx.update(messages, message.key, { stage: "due" }));
      } else if (blocker) {
        await this.store.write((tx) => this.#hold(tx, seat, blocker));
        delivery.heldFor = blocker;
        return;
      } else await this.#handOver(delivery, message);
    }
  }

  async #handOver(delivery: SeatDelivery, message: Message): Promise<void> {
    const { seats, attachments } = this.messageStore;
    delivery.unsent = delivery.begun = undefined;
    // Before the delivery, because the seat may answer before it ends.
    this.guard.recordDelivery(message.seat, message.chain);
    const raw = message.kind === "raw";
    const outcome = await seats.deliver(message.seat, {
      key: message.key,
      shortId: shortId(message.id),
      text: raw ? message.body : renderEnvelope(message, attachments.paths(message.files)),
      raw,
      fromSeat: message.senderSeat !== OPERATOR,
      fromUser: this.#isFromUser(message),
    });
    delivery.finished = { message, outcome };
  }

  /** One that came by a later move than this host knows of waits here for its seat. */
  async #forwardNext(tx: Transaction, seat: string): Promise<boolean> {
    const move = this.messageStore.movedAway(seat);
    const [message] = await oldestClear(tx.db).execute({ seats: [seat] });
    if (!move || !message || (message.forwarded?.epoch ?? 0) > move.epoch) return false;
    this.messageStore.forward(tx, message, move);
    return true;
  }

  /** A notice may name an operator, but its words are the node's. */
  #isFromUser({ kind, senderSeat, senderHost, topic, forwarded }: Message): boolean {
    const { self, mesh } = this.messageStore;
    // An agent takes the node's interrupt for its user's, and then goes on for no one else.
    if (topic === UNPAUSE_TOPIC) return true;
    if (kind !== "message" || senderSeat !== OPERATOR) return false;
    const manages = (host: string): boolean => mesh.registry.get(host)?.manage === true;
    return senderHost === self || [senderHost, ...(forwarded?.via ?? [])].every(manages);
  }

  /** Ends each seat's last delivery and begins its next in one commit. A message is returned as it was found. */
  async #commitSteps(tx: Transaction, steps: Step[]): Promise<Array<Message | undefined>> {
    const doubted = await loadMessages(
      tx.db,
      steps.flatMap(({ delivery: { inDoubt, finished } }) => (inDoubt && finished ? finished.message.key : [])),
    );
    const finished = steps.flatMap(({ delivery: { inDoubt, finished } }) => {
      if (!finished || (inDoubt && doubted.get(finished.message.key)?.stage !== "handing")) return [];
      return this.messageStore.advance(tx, finished.message, finished.outcome);
    });
    await bounce(tx, this.messageStore, finished);
    const { mayBeFetching } = this.messageStore.attachments;
    const seats = steps.flatMap(({ seat, delivery }) => (delivery.hasEndedLine ? [] : seat));
    const found = seats.length === 0 ? [] : await (mayBeFetching ? oldestClear : oldestDue)(tx.db).execute({ seats });
    const next = indexBy(found, ({ seat }) => seat);
    return steps.map(({ seat, delivery, begin }) => {
      const message = next.get(seat);
      delivery.inLine = delivery.sole = delivery.begun = undefined;
      if (!message && !mayBeFetching) tx.afterCommit(() => (delivery.inLine = 0));
      if (begin && message?.stage === "due") this.#markHanding(tx, delivery, message.key);
      return message;
    });
  }

  #markHanding(tx: Transaction, delivery: SeatDelivery, key: string): void {
    tx.update(messages, key, { stage: "handing" });
    // Set before the commit, because it is needed when the commit's answer is lost.
    delivery.unsent = key;
  }

  async #hold(tx: Transaction, seat: string, reason: string): Promise<void> {
    const newest = firstPage(messages, and(eq(messages.seat, seat), IS_DUE), REASONS_REFRESHED, "desc");
    for (const message of await tx.db.select().from(messages).where(newest).orderBy(asc(messages.seq))) {
      if (message.reason !== reason) this.messageStore.advance(tx, message, { status: "held", reason });
    }
  }
}

const OUTCOME_IF_DELIVERED: Record<"yes" | "no" | "unknown", DeliveryOutcome | undefined> = {
  yes: { status: "delivered" },
  no: undefined,
  unknown: {
    status: "unconfirmed",
    reason: "its handover was interrupted, and the seat cannot say whether it arrived",
  },
};
