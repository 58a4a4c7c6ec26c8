import { isDeepStrictEqual } from "node:util";
import { and, asc, desc, gt, lte, max, min, or, type SQL, sql } from "drizzle-orm";
import { Waiters } from "../../base/waiters.js";
import { prepared } from "./database.js";
import { firstPage } from "./paging.js";
import type { Store } from "./store.js";
import { BUSY_FAMILIES, COMMON_KINDS, events, IS_RARE, IS_UNCOMMON } from "./tables.js";
import type { EventLabel } from "./transaction.js";
import { mapRows } from "./whole-rows.js";

/** Its data is passed on as the text that is stored. */
export type StoredEvent = Omit<typeof events.$inferSelect, "data"> & { dataJson: string };

export interface EventQuery {
  after: number;
  limit: number;
  /** Prefixes of the kinds wanted, such as `queue.` or `seat.exited`; none means all. */
  kinds?: readonly string[];
  subject?: string | undefined;
}

export interface EventPage {
  events: StoredEvent[];
  /** Where the next read starts. If none matched, it is past those that were looked at. */
  cursor: number;
}

/** No index serves a search for a common kind. It reads this many sequence numbers at a time, so that writes get their turn. */
const SLICE = 20_000;

function toStoredEvent([seq, at, kind, subject, data]: unknown[]): StoredEvent {
  return { seq: Number(seq), at: Number(at), kind: String(kind), subject: String(subject), dataJson: String(data) };
}

const newest = prepared((db) => db.select({ seq: max(events.seq) }).from(events));

/** Reads the event stream. Commits happen one at a time and in `seq` order, so a cursor never skips an event. */
export class EventLog {
  readonly #news = new Waiters();
  /** The queries that readers are waiting on, by their key in `#news`. */
  readonly #awaited = new Map<string, EventQuery>();
  #reads = 0;
  /** The page after the last full one. Events never change, so it is good for as long as it is kept. */
  #ahead: { query: EventQuery; page: Promise<EventPage | undefined> | undefined } | undefined;

  constructor(private readonly store: Store) {
    store.on("commit", ({ emitted }) => {
      for (const [key, query] of this.#awaited)
        if (emitted.some((event) => matches(event, query))) this.#news.notify(key);
    });
    store.on("recover", () => this.#news.notifyAll());
  }

  async head(): Promise<number> {
    const [row] = await newest(this.store.db).execute();
    return row?.seq ?? 0;
  }

  /** A page of the events after the cursor; if there are none, waits up to `waitMs` for the first. */
  async read(query: EventQuery, waitMs = 0, signal?: AbortSignal): Promise<EventPage> {
    const isFull = (page: EventPage | undefined): page is EventPage => page?.events.length === query.limit;
    const goesOn = isDeepStrictEqual(this.#ahead?.query, query);
    const early = goesOn ? await this.#ahead?.page : undefined;
    const page = isFull(early) ? early : await this.#read(query, waitMs, signal);
    if (!isFull(page)) return page;
    // A second full page in a row shows a long read, in which the database then works while the caller does.
    const next = { ...query, after: page.cursor };
    this.#ahead = { query: next, page: goesOn ? this.#read(next, 0).catch(() => undefined) : undefined };
    return page;
  }

  async #read(query: EventQuery, waitMs: number, signal?: AbortSignal): Promise<EventPage> {
    let cursor = query.after;
    const key = String(this.#reads++);
    this.#awaited.set(key, query);
    const reading = this.#news.until([key], waitMs, signal, async () => {
      const head = await this.head();
      let rows: StoredEvent[] = [];
      for await (const slice of this.#slices(query, cursor, head, "oldest")) {
        const { db } = this.store;
        const page = db
          .select()
          .from(events)
          .where(firstPage(events, slice, query.limit))
          .orderBy(asc(events.seq));
        rows = await mapRows(db, page.toSQL(), toStoredEvent).execute();
        if (rows.length > 0) break;
      }
      cursor = rows.at(-1)?.seq ?? Math.max(head, cursor);
      return rows.length > 0 ? rows : undefined;
    });
    const found = await reading.finally(() => this.#awaited.delete(key));
    return { events: found ?? [], cursor };
  }

  /** The cursor from which the last `count` matching events follow. */
  async tail(count: number, query: Pick<EventQuery, "kinds" | "subject">): Promise<number> {
    const { db } = this.store;
    const head = await this.head();
    let oldest: number | undefined;
    let left = count;
    for await (const slice of this.#slices(query, 0, head, "newest")) {
      if (left === 0) break;
      const rows = await db.select({ seq: events.seq }).from(events).where(slice).orderBy(desc(events.seq)).limit(left);
      oldest = rows.at(-1)?.seq ?? oldest;
      left -= rows.length;
    }
    return oldest === undefined ? head : oldest - 1;
  }

  /** Conditions that between them find the matching events above `after`, up to `through`, from one end. */
  async *#slices(
    query: Pick<EventQuery, "kinds" | "subject">,
    after: number,
    through: number,
    first: "oldest" | "newest",
  ): AsyncGenerator<SQL | undefined> {
    const within = (low: number, high: number): SQL | undefined => and(gt(events.seq, low), lte(events.seq, high));
    const unindexed = query.subject === undefined && query.kinds?.some(isCommon);
    while (unindexed && through - after > SLICE) {
      // Each start of the node leaves a wide gap in the numbers.
      const [found] = await this.store.db
        .select({ edge: (first === "oldest" ? min : max)(events.seq) })
        .from(events)
        .where(within(after, through));
      if (!found?.edge) return;
      const cut = first === "oldest" ? Math.min(found.edge + SLICE, through) : Math.max(found.edge - SLICE, after);
      yield and(first === "oldest" ? within(after, cut) : within(cut, through), matching(query));
      if (first === "oldest") after = cut;
      else through = cut;
    }
    yield and(within(after, through), matching(query));
  }
}

function matches(event: EventLabel, { kinds = [], subject = event.subject }: EventQuery): boolean {
  return subject === event.subject && (kinds.length === 0 || kinds.some((prefix) => event.kind.startsWith(prefix)));
}

function isBusy(prefix: string): boolean {
  return BUSY_FAMILIES.some((family) => family.startsWith(prefix) || prefix.startsWith(`${family}.`));
}

function isCommon(prefix: string): boolean {
  return COMMON_KINDS.some((kind) => kind.startsWith(prefix));
}

/** The condition of the smallest index that has every event of these kinds, if any has. */
function indexFor(kinds: readonly string[]): SQL | undefined {
  if (kinds.length === 0 || kinds.some(isCommon)) return undefined;
  return kinds.some(isBusy) ? IS_UNCOMMON : IS_RARE;
}

function matching({ kinds = [], subject }: Pick<EventQuery, "kinds" | "subject">): SQL | undefined {
  return and(
    or(...kinds.map((prefix) => sql`starts_with(${events.kind}, ${prefix})`)),
    subject === undefined ? indexFor(kinds) : sql`${events.subject} = ${subject}`,
  );
}
