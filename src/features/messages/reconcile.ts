import { and, asc, eq, gt, ne, type SQL, sql } from "drizzle-orm";
import { oneOf } from "../../api/errors.js";
import type { OpenEntry } from "../../api/gen/rigmesh/v1/peer.js";
import { MESSAGE_STATUSES } from "../../api/vocabulary.js";
import { loadArchived } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import { firstPage, MOST_ROWS_A_PAGE, type Page, pageOf } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { OpenRow } from "../hosts/reconcile.js";
import { GUARD_PREFIX } from "./loop-guard.js";
import { IS_OPEN } from "./mailbox.js";
import { loadMessages, messageKey } from "./message.js";
import type { MessageStore, Progress } from "./message-store.js";
import { bounce } from "./notices.js";
import { type Message, messages } from "./tables.js";

/** Each host lists its open messages to and from a peer, and the peer replies with the status that it has for each. */
export function reconcileMessages(messageStore: MessageStore): void {
  const { mesh, self } = messageStore;

  const update = async (
    tx: Transaction,
    origin: string,
    rows: OpenRow[],
    progressOf: (message: Message) => Progress | undefined,
  ): Promise<void> => {
    const stored = await loadMessages(
      tx.db,
      rows.map(({ id }) => messageKey(id, origin)),
    );
    const changed = rows.flatMap(({ id, seq }) => {
      const message = stored.get(messageKey(id, origin));
      // A message that was released since the listing has another `seq`.
      const progress = message?.seq === seq && message.stage !== "closed" ? progressOf(message) : undefined;
      return message && progress ? messageStore.advance(tx, message, progress) : [];
    });
    await bounce(tx, messageStore, changed);
  };

  mesh.reconcile({
    name: "message.sent",
    // One that is still queued is answered for when it arrives.
    list: (db, peerId, afterSeq) =>
      listOpen(db, and(eq(messages.host, peerId), ne(messages.status, "queued")), afterSeq),
    answer: (tx, peerId, entries) => statusesOf(tx.db, entries, { origin: peerId, host: self }),
    apply: (tx, peerId, rows, replies) =>
      update(tx, self, rows, (message) => progressOfSent(message, replies.get(message.id), peerId)),
  });

  mesh.reconcile({
    name: "message.received",
    list: (db, peerId, afterSeq) =>
      listOpen(db, and(eq(messages.senderHost, peerId), eq(messages.host, self)), afterSeq),
    answer: (tx, peerId, entries) => statusesOf(tx.db, entries, { origin: self, host: peerId }),
    // After a restore, the sender may know that a message which waits here again was delivered or canceled since.
    apply: (tx, peerId, rows, replies) =>
      update(tx, peerId, rows, ({ id, stage }) => {
        const { state: status, reason } = replies.get(id) ?? {};
        const ended = status === "delivered" || status === "canceled";
        return stage !== "handing" && ended ? { status, reason } : undefined;
      }),
  });
}

function progressOfSent(message: Message, reply: OpenEntry | undefined, peerId: string): Progress | undefined {
  if (message.stage === "parked" && message.reason?.startsWith(GUARD_PREFIX)) return undefined;
  if (!reply) {
    const reason = `${peerId} no longer has it: that host was restored from an older backup, or set up anew.`;
    return message.stage === "away" ? { status: "unconfirmed", reason } : undefined;
  }
  const status = oneOf("message status", reply.state, MESSAGE_STATUSES);
  const same = status === message.status && (status === "unconfirmed" || (reply.reason ?? null) === message.reason);
  return same && message.stage !== "parked" ? undefined : { status, reason: reply.reason };
}

async function listOpen(db: Database, between: SQL | undefined, afterSeq: number): Promise<Page<OpenRow>> {
  const where = and(IS_OPEN, between, sql`kind in ('message', 'raw')`, gt(messages.seq, afterSeq));
  const { id, seq, size, status: state } = messages;
  const page = firstPage(messages, where, MOST_ROWS_A_PAGE);
  return pageOf(
    await db.select({ id, seq, size, state }).from(messages).where(page).orderBy(asc(seq)),
    MOST_ROWS_A_PAGE,
  );
}

/** Leaves out those that this host does not have as going from `origin` to `host`, or after a seat that has moved. */
async function statusesOf(
  db: Database,
  entries: OpenEntry[],
  { origin, host }: { origin: string; host: string },
): Promise<OpenEntry[]> {
  const keys = entries.map(({ id }) => messageKey(id, origin));
  const stored = await loadMessages(db, keys);
  const archived = await loadArchived(
    db,
    messages,
    keys.filter((key) => !stored.has(key)),
  );
  return [...stored.values(), ...archived.values()].flatMap((message) =>
    message.host === host || message.forwarded
      ? { id: message.id, state: message.status, reason: message.reason ?? undefined }
      : [],
  );
}
