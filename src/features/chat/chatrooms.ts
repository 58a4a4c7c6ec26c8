import { and, asc, desc, eq, gt, lt, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import type { ChatLine, ChatPage, PostRequest, ReadChatRequest } from "../../api/gen/rigmesh/v1/chat.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { checkId, triple } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import { Waiters } from "../../base/waiters.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import { firstPage, pageLimit, pageOf } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { chatLines } from "./tables.js";

type LineRow = typeof chatLines.$inferSelect;
type Draft = Omit<LineRow, "seq" | "at">;

/** Topics stay: the current one may be older than any message. */
export const chatRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, chatLines, and(sql`kind = 'message'`, lt(chatLines.at, cutoff)), chatLines.at);

const linesById = prepared((db) => db.select().from(chatLines).where(anyOf(chatLines.id, "ids")));

function toLine({ seq, id, rig, at, kind, sender, body }: LineRow): ChatLine {
  return { cursor: seq, id, rig, at: new Date(at).toISOString(), kind, sender, body };
}

/** Each rig's stored conversation. Lines are numbered in commit order, so a cursor never skips one. */
export class Chatrooms {
  readonly #news = new Waiters();
  readonly #append: (draft: Draft) => Promise<LineRow>;

  constructor(
    private readonly store: Store,
    private readonly requireRig: (rig: string) => void,
  ) {
    this.#append = store.operation((tx, drafts: Draft[]) => this.#appendAll(tx, drafts));
    store.on("recover", () => this.#news.notifyAll());
  }

  async post({ id, rig, body, topic }: PostRequest, caller: Caller): Promise<ChatLine> {
    this.requireRig(rig);
    const kind = topic ? "topic" : "message";
    checkSize(kind, body, topic ? LIMITS.summaryBytes : LIMITS.bodyBytes);
    if (body.trim() === "") throw new RigError("invalid_argument", `The ${kind} is empty.`, "Give some text.");
    const size = Buffer.byteLength(body);
    return toLine(await this.#append({ id: checkId(id), rig, kind, sender: triple(caller), body, size }));
  }

  async read({ rig, after, before, limit, waitMs }: ReadChatRequest, signal: AbortSignal): Promise<ChatPage> {
    this.requireRig(rig);
    const { seq } = chatLines;
    const where = and(eq(chatLines.rig, rig), gt(seq, after ?? 0), lt(seq, before ?? Number.MAX_SAFE_INTEGER));
    const most = pageLimit(limit);
    const found = await this.#news.until([rig], waitMs, signal, async () => {
      const rows = await this.store.db
        .select()
        .from(chatLines)
        .where(firstPage(chatLines, where, most, after === undefined ? "desc" : "asc"))
        .orderBy(after === undefined ? desc(seq) : asc(seq));
      return rows.length > 0 ? rows : undefined;
    });
    const { rows, next } = pageOf(found ?? [], most);
    return { lines: rows.map(toLine), next };
  }

  async topic(rig: string): Promise<ChatLine | undefined> {
    this.requireRig(rig);
    const [row] = await this.store.db
      .select()
      .from(chatLines)
      .where(and(eq(chatLines.rig, rig), sql`kind = 'topic'`))
      .orderBy(desc(chatLines.seq))
      .limit(1);
    return row && toLine(row);
  }

  async #appendAll(tx: Transaction, drafts: Draft[]): Promise<Array<LineRow | RigError>> {
    const known = indexBy(await linesById(tx.db).execute({ ids: drafts.map(({ id }) => id) }), ({ id }) => id);
    return drafts.map((draft) => {
      const earlier = known.get(draft.id);
      if (earlier) return repeatOf(earlier, draft);
      const row = { ...draft, seq: tx.seq(), at: tx.now };
      known.set(row.id, row);
      tx.insert(chatLines, row);
      tx.emit(`chat.${row.kind}`, row.rig, { id: row.id, sender: row.sender });
      tx.afterCommit(() => this.#news.notify(row.rig));
      return row;
    });
  }
}

function repeatOf(earlier: LineRow, draft: Draft): LineRow | RigError {
  if ((["rig", "kind", "sender", "body"] as const).every((field) => earlier[field] === draft[field])) return earlier;
  return new RigError("message_id_reuse", `The id ${draft.id} belongs to another line.`, "Use a new id, or none.");
}
