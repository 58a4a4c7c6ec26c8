import { and, asc, desc, eq, gt, lt, max, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import type { ChatLine, ChatPage, PostRequest, ReadChatRequest } from "../../api/gen/rigmesh/v1/chat.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { checkId, triple } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import { Waiters } from "../../base/waiters.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import { pageLimit, pageOf, withinBytes } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { chatLines } from "./tables.js";

type LineRow = typeof chatLines.$inferSelect;
/** A line from the room's last host has its time and its cursor already. */
export type Draft = Omit<LineRow, "seq" | "at" | "cursor"> & Partial<Pick<LineRow, "at" | "cursor">>;

/** Topics stay: the current one may be older than any message. */
export const chatRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, chatLines, and(sql`kind = 'message'`, lt(chatLines.at, cutoff)), chatLines.at);

const linesById = prepared((db) => db.select().from(chatLines).where(anyOf(chatLines.id, "ids")));
const lastCursor = prepared((db) =>
  db
    .select({ cursor: max(chatLines.cursor) })
    .from(chatLines)
    .where(eq(chatLines.rig, sql.placeholder("rig"))),
);

export function toLine({ cursor = 0, id, rig, at = 0, kind, sender, body }: Draft): ChatLine {
  return { cursor, id, rig, at: new Date(at).toISOString(), kind, sender, body };
}

export function draftOf({ id, rig, body, topic }: PostRequest, sender: Pick<Caller, "seat" | "host">): Draft {
  const kind = topic ? "topic" : "message";
  checkSize(kind, body, topic ? LIMITS.summaryBytes : LIMITS.bodyBytes);
  if (body.trim() === "") throw new RigError("invalid_argument", `The ${kind} is empty.`, "Give some text.");
  return { id: checkId(id), rig, kind, sender: triple(sender), body, size: Buffer.byteLength(body) };
}

export async function readLines(db: Database, request: Omit<ReadChatRequest, "waitMs">): Promise<ChatPage> {
  const { rig, after, before, limit } = request;
  const { cursor } = chatLines;
  const where = and(eq(chatLines.rig, rig), gt(cursor, after ?? 0), lt(cursor, before ?? Number.MAX_SAFE_INTEGER));
  const [most, order] = [pageLimit(limit), after === undefined ? desc : asc];
  const head = sql`select seq, cursor, size from ${chatLines} where ${where} order by ${order(cursor)} limit ${most}`;
  const rows = await db
    .select()
    .from(chatLines)
    .where(sql`seq = any(array(${withinBytes(sql`seq`, head, order(sql`cursor`))}))`)
    .orderBy(order(cursor));
  return { lines: rows.map(toLine), next: pageOf(rows, most).next && rows.at(-1)?.cursor };
}

/** The conversations of the rigs whose home this is. Lines are numbered in commit order, so a cursor never skips one. */
export class Chatrooms {
  readonly post: (draft: Draft) => Promise<ChatLine>;
  readonly #news = new Waiters();

  constructor(private readonly store: Store) {
    this.post = store.operation((tx, drafts: Draft[]) => this.append(tx, drafts));
    store.on("recover", () => this.#news.notifyAll());
  }

  /** `hasLeft` ends the wait, once `wake` is called. */
  async read(request: ReadChatRequest, signal: AbortSignal, hasLeft: () => boolean): Promise<ChatPage> {
    const found = await this.#news.until([request.rig], request.waitMs, signal, async () => {
      const page = await readLines(this.store.db, request);
      return page.lines.length > 0 || hasLeft() ? page : undefined;
    });
    return found ?? { lines: [] };
  }

  wake(rig: string): void {
    this.#news.notify(rig);
  }

  async topic(rig: string): Promise<ChatLine | undefined> {
    const [row] = await this.store.db
      .select()
      .from(chatLines)
      .where(and(eq(chatLines.rig, rig), sql`kind = 'topic'`))
      .orderBy(desc(chatLines.seq))
      .limit(1);
    return row && toLine(row);
  }

  async append(tx: Transaction, drafts: Draft[]): Promise<Array<ChatLine | RigError>> {
    const rigs = [...new Set(drafts.map(({ rig }) => rig))];
    const [stored, ends] = await Promise.all([
      linesById(tx.db).execute({ ids: drafts.map(({ id }) => id) }),
      Promise.all(rigs.map((rig) => lastCursor(tx.db).execute({ rig }))),
    ]);
    const known = indexBy(stored, ({ id }) => id);
    const last = new Map(rigs.map((rig, index) => [rig, ends[index]?.[0]?.cursor ?? 0]));
    return drafts.map((draft) => {
      const earlier = known.get(draft.id);
      if (earlier) return repeatOf(earlier, draft);
      const seq = tx.seq();
      const cursor = Math.max(draft.cursor ?? seq, (last.get(draft.rig) ?? 0) + 1);
      const row = { ...draft, seq, cursor, at: draft.at ?? tx.now };
      known.set(row.id, row);
      last.set(row.rig, cursor);
      tx.insert(chatLines, row);
      if (draft.cursor === undefined) tx.emit(`chat.${row.kind}`, row.rig, { id: row.id, sender: row.sender });
      tx.afterCommit(() => this.wake(row.rig));
      return toLine(row);
    });
  }
}

function repeatOf(earlier: LineRow, draft: Draft): ChatLine | RigError {
  const isSame = (["rig", "kind", "sender", "body"] as const).every((field) => earlier[field] === draft[field]);
  if (isSame) return toLine(earlier);
  return new RigError("message_id_reuse", `The id ${draft.id} belongs to another line.`, "Use a new id, or none.");
}
