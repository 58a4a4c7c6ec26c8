import { and, desc, eq, lt, type SQL, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { oneOf } from "../../api/errors.js";
import type { ListItemsRequest } from "../../api/gen/rigmesh/v1/queue.js";
import { checkHostId, checkId, checkSeatName, parseSeat } from "../../api/names.js";
import { ITEM_STATES, OPEN_STATES, PRIORITIES } from "../../api/vocabulary.js";
import type { Database } from "../../platform/store/database.js";
import { type Page, pageOf, withinBytes } from "../../platform/store/paging.js";
import { selectRows } from "../../platform/store/whole-rows.js";
import type { Layout } from "../layouts/layout.js";
import { MOVED } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";

export interface ItemFilter {
  states: readonly string[];
  /** Items to any of `destinations` or from any of `sources`. With neither, all items. */
  destinations?: string[] | undefined;
  sources?: string[] | undefined;
  where?: SQL | undefined;
}

const texts = (values: readonly string[]): SQL => sql`unnest(${sql.param(values)}::text[])`;

/** Looking up one name in every state and urgency costs about as much as reading this many rows in order. */
const ROWS_PER_NAME = 4;

/** The newest matching items below `before`. The cost is the same at any table size. */
export async function newestItems(
  db: Database,
  filter: ItemFilter,
  before: number | undefined,
  limit: number,
): Promise<Page<ItemRow>> {
  const { destinations, sources } = filter;
  const states = sql`${texts(filter.states)} wanted_state`;
  const wanted = sql`${and(sql`state = wanted_state`, lt(items.seq, before ?? Number.MAX_SAFE_INTEGER), filter.where)}`;
  const ofEachState = (rows: SQL): Promise<Page<ItemRow>> =>
    newestOf(db, sql`select found.* from ${states}, lateral (${rows} order by seq desc limit ${limit}) found`, limit);
  if (!destinations && !sources) return ofEachState(sql`select id, seq, size from ${items} where ${wanted}`);

  const [to, from] = [destinations ?? [], sources ?? []];
  const scanLimit = ROWS_PER_NAME * (to.length + from.length);
  if (scanLimit > limit) {
    // A big rig's items are usually among the host's newest. The scan filters the newest `scanLimit` rows of each
    // state and lets every older row pass, so it stops soon. The page is complete if all of its rows match the filter.
    const page = await ofEachState(sql`
      select id, seq, size from (
        select id, seq, size, destination, source_seat, row_number() over (order by seq desc rows unbounded preceding)
        from ${items} where ${wanted}) latest
      where row_number > ${scanLimit} or destination in (select ${texts(to)}) or source_seat in (select ${texts(from)})`);
    if (page.rows.every((row) => to.includes(row.destination) || from.includes(row.sourceSeat))) return page;
  }

  // An index yields rows in order only for one state, seat and urgency. The page's rows are in the `limit` combinations
  // whose newest rows are newest, and none is older than the last of those.
  const merged = (combinations: SQL, match: SQL): SQL => sql`(
    with heads as (
      select combination.*, head from (select * from ${states}, ${combinations}) combination, lateral (
        select seq as head from ${items} where ${wanted} and ${match} order by seq desc limit 1) newest
      order by head desc limit ${limit})
    select found.* from heads, lateral (
      select id, seq, size from ${items}
      where ${wanted} and ${match} and seq >= (select case when count(*) < ${limit} then 0 else min(head) end from heads)
      order by seq desc limit ${limit}) found)`;
  const urgencies = sql.raw(`generate_series(0, ${COPY_URGENCY + PRIORITIES.length - 1}) wanted_urgency`);
  const branches = [
    destinations && merged(sql`${texts(to)} seat, ${urgencies}`, sql`destination = seat and urgency = wanted_urgency`),
    sources && merged(sql`${texts(from)} seat`, sql`source_seat = seat`),
  ].filter((branch) => branch !== undefined);
  return newestOf(db, sql.join(branches, sql` union `), limit);
}

/** A page of the newest of `candidates`, which gives `id`, `seq` and `size`. Bodies beyond it are never read. */
async function newestOf(db: Database, candidates: SQL, limit: number): Promise<Page<ItemRow>> {
  const page = withinBytes(sql`id`, sql`${candidates} order by seq desc limit ${limit}`, sql`seq desc`);
  const rows = await selectRows(db, items, { where: sql`id = any(array(${page}))`, orderBy: [desc(items.seq)] });
  return pageOf(rows, limit);
}

function ofRigs(rigs: string[]): SQL {
  const wanted = sql`any(${sql.param(rigs.map(checkId))}::text[])`;
  return sql`(split_part(destination, '@', 2) = ${wanted} or split_part(source_seat, '@', 2) = ${wanted})`;
}

/** The rigs across hosts whose items on their other hosts belong in the list too. */
export function layoutsListed(request: ListItemsRequest, caller: Caller, { self, seats }: ItemStore): Layout[] {
  if (caller.host !== self || request.sent || request.livingOn) return [];
  const own = seats.find(caller.seat);
  if (request.mine)
    return own?.pool && seats.layouts.hostOf(own.pool) !== self ? [seats.layouts.of(own.pool) ?? []].flat() : [];
  return seats.layouts.all().filter(({ name }) => request.allRigs || !own || name === own.rig);
}

/** What a caller's flags mean. Names are compared as triples where the caller gave or has a host. */
export function filterFrom(request: ListItemsRequest, caller: Caller, itemStore: ItemStore, now: number): ItemFilter {
  const asked = request.states.map((state) => oneOf("state", state, ITEM_STATES));
  const states = request.overdue
    ? ["in-progress"]
    : asked.length > 0
      ? [...new Set(asked)]
      : request.closedToo
        ? ITEM_STATES
        : OPEN_STATES;
  const hostOf = (suffix: string | undefined): string | undefined =>
    suffix && (itemStore.mesh.registry.find(suffix)?.id ?? suffix);
  const to = request.mine
    ? caller
    : request.destination && { seat: request.destination.seat, host: hostOf(request.destination.suffix) };
  const from = request.sent
    ? caller
    : request.source && { seat: request.source.seat, host: hostOf(request.source.suffix) };
  const roster = itemStore.seats.layouts.of(caller.seat)?.seats;
  const remote = roster?.find(({ name, host }) => name === caller.seat && host === caller.host);
  const pool = request.mine ? (itemStore.actor(caller).pool ?? remote?.pool) : undefined;
  const where = and(
    states.some((state) => state === "handed-off") ? sql`closure_reason is distinct from ${MOVED}` : undefined,
    request.rigs.length > 0 ? ofRigs(request.rigs) : undefined,
    request.overdue ? lt(items.dueAt, now) : undefined,
    request.livingOn ? eq(items.host, checkHostId(request.livingOn)) : undefined,
    to?.host && !(pool && remote) ? eq(items.host, to.host) : undefined,
    pool ? sql`coalesce(claimed_by, ${caller.seat}) = ${caller.seat}` : undefined,
    from && eq(items.sourceSeat, checkSeatName(from.seat)),
    from?.host ? eq(items.sourceHost, from.host) : undefined,
  );
  if (to) return { states, where, destinations: [checkSeatName(to.seat), ...(pool ? [pool] : [])] };
  if (from) return { states, where, sources: [from.seat] };
  if (request.allRigs || caller.host !== itemStore.self || !itemStore.seats.find(caller.seat)) return { states, where };
  const { rig } = parseSeat(caller.seat);
  const seats = itemStore.seats.layouts.get(rig)?.seats ?? itemStore.seats.all().filter((seat) => seat.rig === rig);
  const sources = seats.map((seat) => seat.name);
  return {
    states,
    where,
    sources,
    destinations: [...new Set([...sources, ...seats.flatMap((seat) => seat.pool ?? [])])],
  };
}
