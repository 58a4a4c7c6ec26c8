import { RigError } from "../../api/errors.js";
import type { Sql } from "./database.js";
import { type Backend, CONNECTION_OPTIONS } from "./session.js";

/** Unprepared, because a pooler may send each query to another session. */
const sessionOf = (sql: Sql) => sql.unsafe("select pg_backend_pid() as pid");

/**
 * Whether `connection` goes through a pooler. One that shares sessions between its clients is refused, since the lock
 * that keeps a second node out belongs to a session. Call this before anything is set or locked there.
 */
export async function checkPooler(connection: Sql, backend: Backend): Promise<boolean> {
  if (backend.kind === "embedded") return false;
  const first = await sessionOf(connection);
  // A pooler makes up the process id that it gives a client at login.
  if (first.state.pid === first[0]?.pid) return false;

  // A pooler that hands out the session used last gives both clients the same. One that rotates them changes ours.
  const other = backend.connect(CONNECTION_OPTIONS);
  try {
    for (const sql of [connection, other, other, connection, other, connection, connection]) {
      const [row] = await sessionOf(sql);
      if ((row?.pid === first[0]?.pid) === (sql === connection)) continue;
      throw new RigError(
        "invalid_argument",
        "OPENRIG_DATABASE_URL leads to a pooler, such as PgBouncer, in transaction or statement mode. A node needs a session of its own.",
        "Use the server's own address, or a pool with pool_mode = session.",
      );
    }
    return true;
  } finally {
    await other.end({ timeout: 0 });
  }
}
