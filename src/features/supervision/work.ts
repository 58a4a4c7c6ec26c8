import { and, asc, desc, eq, gt, inArray, isNull, type SQL, sql } from "drizzle-orm";
import { NODE_SENDER } from "../../api/names.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import type { Database } from "../../platform/store/database.js";
import { type Message, messages } from "../messages/tables.js";
import { ITS_TURN } from "../queue/item.js";
import { COPY_URGENCY, type ItemRow, items } from "../queue/tables.js";
import type { SeatEntry } from "../seats/directory.js";

/** How many of a seat's claims, and of its pending items, are looked at. The others wait their turn. */
const ITEMS_SEEN = 10;

const { id, seq, destination, claimedBy, sourceSeat, sourceHost, tags, chain, history, quiet, updatedAt } = items;
const BRIEF = { id, seq, destination, claimedBy, sourceSeat, sourceHost, tags, chain, history, quiet, updatedAt };
const LIVES_HERE = sql`urgency < ${sql.raw(String(COPY_URGENCY))}`;

export type BriefItem = Pick<ItemRow, keyof typeof BRIEF>;

export function queuesOf({ name, pool }: Pick<SeatEntry, "name" | "pool">): string[] {
  return pool === undefined ? [name] : [name, pool];
}

/** The items of a destination in one state, in the order that they are taken. */
export function inState(destination: string, state: "pending" | "in-progress"): SQL | undefined {
  return and(eq(items.destination, destination), eq(items.state, state), LIVES_HERE);
}

export const IN_TURN = [asc(items.urgency), asc(items.seq)];

/** The seat's claims, and then the first pending items of its own and of its pool that it could take. */
export async function workOf(db: Database, seat: Pick<SeatEntry, "name" | "pool">): Promise<BriefItem[]> {
  const wanted = [
    ...queuesOf(seat).map((queue) => and(inState(queue, "in-progress"), eq(items.claimedBy, seat.name))),
    ...queuesOf(seat).map((queue) => and(inState(queue, "pending"), isNull(items.fetching))),
  ];
  const read = (where: SQL | undefined): Promise<BriefItem[]> =>
    db
      .select(BRIEF)
      .from(items)
      .where(where)
      .orderBy(...IN_TURN)
      .limit(ITEMS_SEEN);
  return (await Promise.all(wanted.map(read))).flat();
}

/** Who holds what among the items of these seats and pools, oldest first. */
export function claimsOn(db: Database, queues: string[]): Promise<Array<Pick<ItemRow, "id" | "claimedBy">>> {
  return db
    .select({ id, claimedBy })
    .from(items)
    .where(and(inArray(items.destination, queues), sql`state = 'in-progress'`, LIVES_HERE))
    .orderBy(asc(items.seq));
}

/**
 * The newest work that the seat has handed out since `afterSeq`, and that has not ended. The seat waits for it only on behalf of items
 * that it had by then, so two seats cannot wait for each other. What it handed off is no longer its own.
 */
export async function lastHandedOut(
  db: Database,
  seat: string,
  self: string,
  afterSeq: number,
): Promise<Pick<ItemRow, "id" | "seq" | "createdAt"> | undefined> {
  const [newest] = await db
    .select({ id, seq, createdAt: items.createdAt })
    .from(items)
    .where(
      and(
        eq(items.sourceSeat, seat),
        inArray(items.state, [...OPEN_STATES, "handed-off"]),
        eq(items.sourceHost, self),
        gt(items.seq, afterSeq),
        // Nobody works on such an item, and it may well be waiting for the seat's own.
        sql`blocked_on is distinct from ${JSON.stringify(ITS_TURN)}`,
        sql`chain = '[]' and history not like '%"verb":"answered"%' and history not like '%"verb":"unanswered"%'`,
      ),
    )
    .orderBy(desc(items.seq))
    .limit(1);
  return newest;
}

/** The next message that the seat is to get. */
export async function firstInLine(
  db: Database,
  seat: string,
): Promise<Pick<Message, "seq" | "stage" | "reason"> | undefined> {
  const waiting = and(eq(messages.seat, seat), sql`stage in ('due', 'handing')`);
  const { seq, stage, reason } = messages;
  return (await db.select({ seq, stage, reason }).from(messages).where(waiting).orderBy(asc(seq)).limit(1))[0];
}

/** Whether the item came by a fallback, or went to one and came back. Only the node hands items off in its own name. */
export function hasFallenBack({ sourceSeat, chain, history }: BriefItem): boolean {
  if (sourceSeat === NODE_SENDER && chain.length > 0) return true;
  return history.some(({ verb, actorSession }) => verb === "handoff" && actorSession.startsWith(`${NODE_SENDER}@`));
}
