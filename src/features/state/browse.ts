import { type SQL, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { ReadStateRequest } from "../../api/gen/rigmesh/v1/state.js";
import { parseArchived } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import { MOST_ROWS_A_PAGE, takePage } from "../../platform/store/paging.js";
import { archive } from "../../platform/store/tables.js";
import { keyPrefix, listed, recordId, taskPrefix, under, VERSION_DIGITS } from "./ids.js";
import { recordsById } from "./records.js";
import { type RecordRow, stateRecords } from "./tables.js";

export interface RecordPage {
  rows: RecordRow[];
  next: string | undefined;
}

/** Live and archived records are found by the same ids. */
interface RecordSource {
  /** A subquery with the columns `id` and `content`. */
  rows: SQL;
  load(db: Database, ids: string[]): Promise<RecordRow[]>;
}

const LIVE: RecordSource = { rows: sql`(select id, payload as content from ${stateRecords})`, load: recordsById };

const ARCHIVED: RecordSource = {
  rows: sql`(select key as id, "row" as content from ${archive} where source = 'state_records')`,
  load: async (db, ids) => {
    const found = await db
      .select({ content: sql<string>`content` })
      .from(sql`${ARCHIVED.rows} records`)
      .where(sql`id = any(array(select ${listed(ids)}))`);
    return found.map(({ content }) => parseArchived(stateRecords, content));
  },
};

function wantedIds({ rows }: RecordSource, { taskId, key, version, history, cursor = "" }: ReadStateRequest): SQL {
  if (key !== undefined && version !== undefined) {
    return sql`select id from ${rows} records where id = ${recordId({ taskId, key, version })}`;
  }
  const prefix = key === undefined ? taskPrefix(taskId) : keyPrefix({ taskId, key });
  const range = sql`from ${rows} records where ${under(sql`id`, prefix)} and id > ${cursor}`;
  if (history) return sql`select id ${range} order by id limit ${MOST_ROWS_A_PAGE}`;
  if (key !== undefined) return sql`select id ${range} order by id desc limit 1`;
  const eachKey = sql.raw(`left(id, -${VERSION_DIGITS})`);
  return sql`select max(id) as id ${range} group by ${eachKey} order by 1 limit ${MOST_ROWS_A_PAGE}`;
}

/** Sizes come first, so that large payloads beyond the page are never read. */
function measure(
  db: Database,
  source: RecordSource,
  request: ReadStateRequest,
): Promise<Array<{ id: string; size: number }>> {
  return db
    .select({
      id: sql<string>`wanted.id`,
      size: sql<number>`(select max(octet_length(content)) from ${source.rows} sized where sized.id = wanted.id)`,
    })
    .from(sql`(${wantedIds(source, request)}) wanted`)
    .orderBy(sql`wanted.id`);
}

export async function browse(db: Database, request: ReadStateRequest): Promise<RecordPage> {
  const [source, other] = request.archived ? [ARCHIVED, LIVE] : [LIVE, ARCHIVED];
  const candidates = await measure(db, source, request);
  const ids = takePage(candidates, ({ size }) => size).map(({ id }) => id);
  const order = new Map(ids.map((id, index) => [id, index]));
  const rows = (await source.load(db, ids)).sort((a, b) => (order.get(a.id) ?? 0) - (order.get(b.id) ?? 0));
  const last = rows.at(-1);
  if (!last && request.cursor === undefined) throw notFound(request, (await measure(db, other, request)).length > 0);
  if (!last || (ids.length === candidates.length && ids.length < MOST_ROWS_A_PAGE)) return { rows, next: undefined };
  // A listing of latest versions goes on after the whole key, which may have gained a version meanwhile.
  return { rows, next: request.history ? last.id : `${keyPrefix(last)}:` };
}

function notFound({ taskId, key, version, archived }: ReadStateRequest, elsewhere: boolean): RigError {
  const what =
    key === undefined ? "records" : `${version === undefined ? "" : `version ${version} of the `}key "${key}"`;
  const message = `The task "${taskId}" has no ${what}${archived ? " in the archive" : ""}.`;
  if (!elsewhere) {
    return new RigError("state_not_found", message, "Check the names; state on a linked host needs --host.");
  }
  const hint = archived ? "It is still live: drop --archived." : "It was archived: read it with --archived.";
  return new RigError("state_not_found", message, hint, { archived: !archived });
}
