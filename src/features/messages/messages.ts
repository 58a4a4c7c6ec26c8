import { and, lt, sql } from "drizzle-orm";
import type { Log } from "../../base/log.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Mesh } from "../hosts/mesh.js";
import type { SeatDirectory } from "../seats/directory.js";
import { Delivery } from "./delivery.js";
import { Intervention } from "./intervene.js";
import { type GuardLimits, LoopGuard } from "./loop-guard.js";
import { Mailbox } from "./mailbox.js";
import { MessageStore } from "./message-store.js";
import { type Notice, notify } from "./notices.js";
import { exchangeMessages } from "./peer-sync.js";
import { Sending } from "./send.js";
import { messages } from "./tables.js";

export const messageRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, messages, and(sql`stage = 'closed'`, lt(messages.updatedAt, cutoff)), messages.updatedAt);

export interface Messages {
  messageStore: MessageStore;
  guard: LoopGuard;
  sending: Sending;
  mailbox: Mailbox;
  intervention: Intervention;
  notify(tx: Transaction, notices: Notice[]): Promise<void>;
  stop(): Promise<void>;
}

export async function startMessages(
  store: Store,
  mesh: Mesh,
  seats: SeatDirectory,
  limits: GuardLimits,
  log: Log,
): Promise<Messages> {
  const messageStore = new MessageStore(mesh, seats);
  const guard = new LoopGuard(limits);
  const intervention = new Intervention(store, messageStore, guard);
  await store.write((tx) => intervention.syncGuard(tx));
  exchangeMessages(messageStore);
  const delivery = new Delivery(store, messageStore, guard, log);
  return {
    messageStore,
    guard,
    sending: new Sending(store, messageStore, guard),
    mailbox: new Mailbox(store, messageStore),
    intervention,
    notify: (tx, notices) => notify(tx, messageStore, notices),
    stop: () => delivery.stop(),
  };
}
