import { and, asc, desc, eq, gt, gte, lt, type SQL, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { Mail } from "../../api/gen/rigmesh/v1/messages.js";
import { type Address, checkId, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { Database } from "../../platform/store/database.js";
import { firstPage, MOST_ROWS_A_PAGE, type Page, pageOf } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadMessages, messageKey, receiptOf, senderOf } from "./message.js";
import type { MessageStore } from "./message-store.js";
import { preview } from "./notices.js";
import { type Message, messages } from "./tables.js";

export const IS_OPEN = sql`stage not in ('closed', 'unread')`;
export const IS_PARKED = sql`stage in ('unread', 'parked') and stage = 'parked'`;
export const IS_UNREAD = sql`stage in ('unread', 'parked') and stage = 'unread'`;

export async function oldestPage(
  db: Database,
  where: SQL | undefined,
  after = 0,
  limit = MOST_ROWS_A_PAGE,
): Promise<Page<Message>> {
  const page = firstPage(messages, and(where, gt(messages.seq, after)), limit);
  return pageOf(await db.select().from(messages).where(page).orderBy(asc(messages.seq), asc(messages.key)), limit);
}

/** The message that a user means by a whole id, by `id@origin`, or by the short one of an envelope. */
export async function findMessage(db: Database, id: string): Promise<Message | undefined> {
  const [own = "", origin] = id.split("@");
  if (origin !== undefined) return (await loadMessages(db, [messageKey(checkId(own), checkId(origin))])).get(id);
  const prefix = /^[0-9a-f]{8}$/.test(checkId(id)) ? id : `${id}@`;
  const found = await db
    .select()
    .from(messages)
    .where(
      and(
        gte(messages.key, prefix),
        lt(messages.key, `${prefix}~`),
        prefix === id ? sql`id not like '%:%'` : undefined,
      ),
    )
    .limit(2);
  if (found.length < 2) return found[0];
  throw new RigError(
    "invalid_argument",
    `More than one message has the id ${id}.`,
    `Give its whole id and its origin, such as ${found.map(({ key }) => key).join(" or ")}.`,
  );
}

export function notFound(id: string): RigError {
  return new RigError(
    "message_not_found",
    `There is no message ${id} on this host.`,
    "See `rig outbox` and `rig inbox`.",
  );
}

/** Messages as people look at them: the outbox, the inbox and a seat's history. */
export class Mailbox {
  /** Called inside the transaction, with the key of each message that the operator has read. */
  readonly onRead: Array<(tx: Transaction, key: string) => void> = [];

  constructor(
    private readonly store: Store,
    private readonly messageStore: MessageStore,
  ) {}

  async undelivered(after: number | undefined, limit: number): Promise<Page<Mail>> {
    const { rows, next } = await oldestPage(this.store.db, IS_OPEN, after, limit);
    return { rows: rows.map((message) => this.describe(message)), next };
  }

  async history({ seat, host }: Address, before: number | undefined, limit: number): Promise<Page<Mail>> {
    const where = and(
      eq(messages.seat, seat),
      eq(messages.host, host),
      lt(messages.seq, before ?? Number.MAX_SAFE_INTEGER),
    );
    const found = await this.store.db
      .select()
      .from(messages)
      .where(firstPage(messages, where, limit, "desc"))
      .orderBy(desc(messages.seq));
    return { rows: found.map((message) => this.describe(message)), next: pageOf(found, limit).next };
  }

  /** Marks one message, or all, as read. Resolves to how many there were. */
  dismiss(id: string | undefined): Promise<number> {
    return this.store.write(async (tx) => {
      const one = id === undefined ? undefined : await findMessage(tx.db, id);
      if (id !== undefined && !one) throw notFound(id);
      return this.markRead(tx, one?.key);
    });
  }

  /** Without a `key`, every unread message. */
  async markRead(tx: Transaction, key: string | undefined): Promise<number> {
    const read = await tx.db
      .update(messages)
      .set({ stage: "closed", updatedAt: tx.now })
      .where(and(IS_UNREAD, key === undefined ? undefined : eq(messages.key, key)))
      .returning({ key: messages.key });
    if (read.length > 0) tx.emit("inbox.dismissed", "inbox", { count: read.length });
    for (const row of read) for (const hook of this.onRead) hook(tx, row.key);
    return read.length;
  }

  /** A waiting message shows what holds it up now, which may not be what did when it was stored. */
  describe(message: Message): Mail {
    const { mesh, seats } = this.messageStore;
    const { id, sessionName, host, status, reason } = receiptOf(message);
    const blocker = message.stage === "due" && seats.find(message.seat) ? seats.blocker(message.seat) : undefined;
    const why =
      status === "queued"
        ? mesh.whyQueued(host)
        : (blocker ?? reason ?? (status === "held" ? "waiting for its turn" : undefined));
    const from = triple(senderOf(message));
    return {
      id,
      kind: message.kind,
      from,
      sessionName,
      host,
      status,
      reason: why,
      sentAt: isoTime(message.sentAt),
      preview: preview(message.body),
    };
  }
}
