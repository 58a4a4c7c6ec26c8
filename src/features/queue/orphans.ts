import { eq, inArray, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { OPEN_STATES } from "../../api/vocabulary.js";
import type { Database } from "../../platform/store/database.js";
import { REMOVED_HOST } from "./item.js";
import { HAS_MOVED, IS_SHARED, items } from "./tables.js";

/** What an open item may belong to. */
export interface Owners {
  self: string;
  /** This host and those linked to it. */
  hosts: string[];
  seats: string[];
}

/** Unlike `<> all(…)`, this hashes the names. */
function noneOf(value: SQLWrapper, names: string[]): SQL {
  return sql`${value} not in (select unnest(${sql.param(names)}::text[]))`;
}

/** The values of an index's first column that are not `known`, at one look in the index for each value. */
function unknownValues(column: SQLWrapper, indexed: SQL, known: string[]): SQL {
  const first = (where: SQL): SQL =>
    sql`(select ${column} from ${items} where ${indexed} and ${where} order by ${column} limit 1)`;
  return sql`(with recursive seen(value) as (
      select ${first(sql`true`)} union all select ${first(sql`${column} > value`)} from seen where value is not null)
    select value from seen where value is not null and ${noneOf(sql`value`, known)}) unknown`;
}

/**
 * The ids of the open items that have no owner, or wait for an item on a removed host. It runs inside a write, and
 * there can be any number of pending items, so those are found by their seat or host. Each `order by` picks the index.
 */
export async function findOrphans(db: Database, { self, hosts, seats }: Owners): Promise<string[]> {
  const ofUnknownSeats = sql`select queued.* from ${unknownValues(items.destination, sql`true`, seats)}, lateral (
    select id, state from ${items} where destination = value and state = 'pending' and host = ${self} order by urgency, seq) queued`;
  const onUnknownHosts = sql`select sent.* from ${unknownValues(items.host, IS_SHARED, hosts)}, lateral (
    select id, state from ${items} where ${IS_SHARED} and host = value order by source_host, seq offset 0) sent`;
  const movedToUnknownHosts = sql`(select id, state from ${items}
    where ${HAS_MOVED} and ${noneOf(items.host, hosts)} order by seq offset 0)`;
  const claimedOrBlocked = sql`select id, state from ${items} where state in ('in-progress', 'blocked')
    and (host = ${self} and ${noneOf(sql`coalesce(claimed_by, destination)`, seats)} or ${eq(items.blockedOn, REMOVED_HOST)})`;
  const rows = await db
    .select({ id: sql<string>`id` })
    .from(sql`(${ofUnknownSeats} union ${onUnknownHosts} union ${movedToUnknownHosts} union ${claimedOrBlocked}) found`)
    .where(inArray(sql`state`, OPEN_STATES));
  return rows.map(({ id }) => id);
}
