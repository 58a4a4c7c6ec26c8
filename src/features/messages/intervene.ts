import { and, eq, inArray, like, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { attempt, RigError } from "../../api/errors.js";
import { sameAddress, triple } from "../../api/names.js";
import type { Database } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { dropRecords } from "../hosts/outbox.js";
import { GUARD_PREFIX, type LoopGuard } from "./loop-guard.js";
import { dismissWhere, findMessage, IS_OPEN, notFound, oldestPage } from "./mailbox.js";
import { loadMessages, senderOf, watchKey } from "./message.js";
import { isFinal, type MessageStore } from "./message-store.js";
import { bounce } from "./notices.js";
import { MESSAGE, MESSAGE_RECALL } from "./records.js";
import { type Message, messages } from "./tables.js";

const IS_PARKED = sql`stage in ('unread', 'parked') and stage = 'parked'`;

/** What a person can do about a message that has not arrived. */
export class Intervention {
  constructor(
    private readonly store: Store,
    private readonly messageStore: MessageStore,
    private readonly guard: LoopGuard,
  ) {}

  /** Resolves to the message as it then stands. One that another host may have is canceled only once it confirms. */
  async cancel(id: string, caller: Caller, waitMs: number): Promise<Message> {
    const asked = await this.store.write((tx) => this.#cancel(tx, id, caller));
    const { mesh, watchers } = this.messageStore;
    if (isFinal(asked.status) || !(await mesh.link(asked.host).reach(waitMs))) return asked;
    const confirmed = await watchers.until([watchKey(asked)], waitMs, undefined, async () => {
      const message = (await loadMessages(this.store.db, [asked.key])).get(asked.key);
      return message && isFinal(message.status) ? message : undefined;
    });
    if (confirmed && confirmed.status !== "canceled") throw tooLate(confirmed);
    return confirmed ?? asked;
  }

  /** Lets one parked message go, or all of them in order. Resolves to how many went. */
  async release(id: string | undefined, caller: Caller): Promise<number> {
    if (!caller.operator) {
      throw new RigError(
        "unauthorized",
        "A seat cannot release held messages.",
        "Ask the operator: `rig send human@host TEXT`.",
      );
    }
    let released = 0;
    for (let more = true; more; ) {
      const page = await this.store.write(async (tx) => {
        const one = id === undefined ? undefined : await findMessage(tx.db, id);
        if (id !== undefined && !one) throw notFound(id);
        const parked = await oldestPage(tx.db, and(IS_PARKED, one && eq(messages.key, one.key)));
        await this.#release(tx, parked.rows);
        return parked;
      });
      released += page.rows.length;
      more = page.next !== undefined;
    }
    return released;
  }

  /** Holds exactly the seats that still have a message parked by the guard. */
  async syncGuard(tx: Transaction): Promise<void> {
    const rows = await tx.db
      .selectDistinct({ seat: messages.senderSeat, reason: messages.reason })
      .from(messages)
      .where(IS_PARKED);
    const holds = new Map(
      rows.flatMap(({ seat, reason }) => (reason?.startsWith(GUARD_PREFIX) ? [[seat, reason]] : [])),
    );
    if (holds.size === 0) await dismissWhere(tx, like(messages.topic, "guard:%"));
    tx.afterCommit(() => this.guard.keepOnly(holds));
  }

  async #cancel(tx: Transaction, id: string, caller: Caller): Promise<Message> {
    const { mesh } = this.messageStore;
    const message = await findMessage(tx.db, id);
    if (!message) throw notFound(id);
    if (!caller.operator && !sameAddress(caller, senderOf(message))) {
      throw new RigError(
        "unauthorized",
        `The message ${id} is from ${triple(senderOf(message))}.`,
        "Only its sender or the operator can cancel it.",
      );
    }
    if (message.stage === "unsure") {
      tx.update(messages, message.key, { stage: "closed", updatedAt: tx.now });
      return message;
    }
    if (message.status === "canceled") return message;
    if (message.stage === "handing" || isFinal(message.status)) throw tooLate(message);
    if (message.stage === "away" && !(await mesh.withdraw(tx, message.host, message.recordSeq))) {
      if (message.recordSeq !== null) await mesh.outbox.remove(tx, message.host, [message.recordSeq]);
      mesh.report(tx, message.host, MESSAGE_RECALL, message.key, { id: message.id });
      return message;
    }
    const canceled = this.messageStore.advance(tx, message, { status: "canceled" });
    if (message.stage === "parked") await this.syncGuard(tx);
    return canceled;
  }

  /** A released message is placed anew, behind whatever its seat has received meanwhile. */
  async #release(tx: Transaction, parked: Message[]): Promise<void> {
    const failed: Message[] = [];
    const going = parked.filter((message) => {
      const error = attempt(() => this.messageStore.check(message));
      if (error) failed.push(this.messageStore.advance(tx, message, { status: "failed", reason: error.message }));
      else tx.delete(messages, message.key);
      return !error;
    });
    for (const message of going)
      this.messageStore.place(tx, { ...message, seq: tx.seq(), chain: 0, updatedAt: tx.now });
    await bounce(tx, this.messageStore, failed);
    await this.syncGuard(tx);
  }
}

function tooLate({ id, status, stage }: Message): RigError {
  const fate = stage === "handing" ? "is being delivered right now" : `is already ${status}`;
  return new RigError("message_already_sent", `The message ${id} ${fate}.`, "Send a correction instead.", { status });
}

/** After a restore: whatever was undelivered in the backup may have arrived since, so a person must let it go. */
export async function parkUndelivered(db: Database): Promise<number> {
  const reason = "restored from a backup, and may have been delivered since";
  await dropRecords(db, MESSAGE);
  const { count } = await db
    .update(messages)
    .set({ stage: "parked", status: "held", reason, recordSeq: null })
    .where(
      and(IS_OPEN, inArray(messages.stage, ["due", "handing", "away"]), sql`(stage <> 'away' or status = 'queued')`),
    );
  return count;
}
