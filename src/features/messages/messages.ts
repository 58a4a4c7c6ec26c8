import { and, lt, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import type { Log } from "../../base/log.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Attachments } from "../attachments/attachments.js";
import type { Mesh } from "../hosts/mesh.js";
import type { SeatDirectory } from "../seats/directory.js";
import { cancelMessage } from "./cancel.js";
import { Delivery } from "./delivery.js";
import { type GuardLimits, LoopGuard } from "./loop-guard.js";
import { Mailbox } from "./mailbox.js";
import { MessageStore } from "./message-store.js";
import { type Notice, notify } from "./notices.js";
import { registerMessageRecords } from "./peer-sync.js";
import { releaseMessages, syncGuard } from "./release.js";
import { MessageSender } from "./send.js";
import { type Message, messages } from "./tables.js";

export const messageRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, messages, and(sql`stage = 'closed'`, lt(messages.updatedAt, cutoff)), messages.updatedAt);

export interface Messages {
  messageStore: MessageStore;
  guard: LoopGuard;
  sender: MessageSender;
  mailbox: Mailbox;
  cancel(id: string, caller: Caller, waitMs: number): Promise<Message>;
  release(id: string | undefined, caller: Caller): Promise<number>;
  notify(tx: Transaction, notices: Notice[]): Promise<void>;
  stop(): Promise<void>;
}

export async function startMessages(
  store: Store,
  mesh: Mesh,
  seats: SeatDirectory,
  attachments: Attachments,
  limits: GuardLimits,
  log: Log,
): Promise<Messages> {
  const messageStore = new MessageStore(mesh, seats, attachments);
  const guard = new LoopGuard(limits);
  await store.write((tx) => syncGuard(tx, guard));
  registerMessageRecords(messageStore);
  const delivery = new Delivery(store, messageStore, guard, log);
  return {
    messageStore,
    guard,
    sender: new MessageSender(store, messageStore, guard),
    mailbox: new Mailbox(store, messageStore),
    cancel: (id, caller, waitMs) => cancelMessage({ store, messageStore, guard }, id, caller, waitMs),
    release: (id, caller) => releaseMessages({ store, messageStore, guard }, id, caller),
    notify: (tx, notices) => notify(tx, messageStore, notices),
    stop: () => delivery.stop(),
  };
}
