import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { messageOf, RigError } from "../../api/errors.js";
import { type Pool, SESSION_SETTINGS, type Sql } from "./database.js";
import { describeFailure } from "./failures.js";

/** Where the data lives: a server, or the embedded database behind its socket. */
export interface Backend {
  readonly kind: "embedded" | "server";
  connect(options: postgres.Options<Record<string, never>>): Pool;
  /** Makes sure that there is something to connect to. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

export const CONNECTION_OPTIONS = {
  max: 1,
  max_lifetime: null,
  connect_timeout: 5,
  keep_alive: 10,
  fetch_types: false,
  // The store paces its own reconnects.
  backoff: () => 0,
  onnotice: () => {},
  connection: { application_name: "rigmesh" },
};

/** No query of a running node takes nearly this long, so the server is frozen or something else holds a lock. */
const QUERY_TIMEOUT_SECONDS = 20;

export function serverBackend(url: string, timeoutSeconds: number = QUERY_TIMEOUT_SECONDS): Backend {
  if (!/^postgres(ql)?:\/\//.test(url)) throw badUrl("it must start with postgres://");
  return {
    kind: "server",
    connect: (options) => {
      try {
        return postgres(url, { query_timeout: timeoutSeconds, cancel_timeout: timeoutSeconds / 5, ...options });
      } catch (error) {
        throw badUrl(messageOf(error));
      }
    },
    start: async () => {},
    stop: async () => {},
  };
}

function badUrl(why: string): RigError {
  return new RigError(
    "invalid_argument",
    `OPENRIG_DATABASE_URL is not a PostgreSQL URL: ${why}.`,
    "Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with the password percent-encoded.",
  );
}

/** "rigmesh" in ASCII, as the key of the advisory lock. */
const LOCK_KEY = "32203891004535656";
const LOCK_ATTEMPTS = 10;

/**
 * Makes a new connection the database's one writer. The lock lives and dies with the connection that writes, so a
 * node that has lost it cannot write.
 */
export async function claimSession(sql: Sql): Promise<void> {
  // The keepalives let the server drop the lock of a node whose machine vanished.
  const settings = { ...SESSION_SETTINGS, tcp_keepalives_idle: 5, tcp_keepalives_interval: 2, tcp_keepalives_count: 3 };
  await sql.unsafe(
    Object.entries(settings)
      .map(([name, value]) => `set ${name} = ${value};`)
      .join(""),
  );
  const [server] = await sql`
    select current_setting('server_version_num')::int as version, current_setting('server_encoding') as encoding,
      current_setting('transaction_read_only')::boolean as read_only`;
  if (server?.read_only) throw describeFailure("25006", "it is a standby, or set to be read-only");
  if (server?.version < 150000 || !["UTF8", "SQL_ASCII"].includes(server?.encoding)) {
    throw new RigError(
      "invalid_argument",
      `The database is PostgreSQL ${Math.floor(server?.version / 10000)} with the encoding ${server?.encoding}.`,
      "Use PostgreSQL 15 or later, and a database created with `createdb -E UTF8 -T template0`.",
    );
  }
  // The server takes a moment to notice that the last holder was killed.
  for (let attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
    const [lock] = await sql`select pg_try_advisory_lock(${LOCK_KEY}::bigint) as taken`;
    if (lock?.taken) return;
    await sleep(100);
  }
  throw new RigError(
    "database_in_use",
    "Another node is using this database.",
    "Stop that node, or give each host a database of its own.",
  );
}

/** Gives the queries of `work` as long as a migration or a restore of a large database may take. */
export async function withLongTimeout<T>({ options }: Pool, work: () => Promise<T>): Promise<T> {
  const usual = options.query_timeout;
  options.query_timeout &&= 3600;
  return work().finally(() => {
    options.query_timeout = usual;
  });
}

/** Runs `work` in an explicit transaction on a connection that the caller holds. */
export async function inTransaction<T>(sql: Sql, work: () => Promise<T>): Promise<T> {
  await sql`begin`;
  try {
    const result = await work();
    await sql`commit`;
    return result;
  } catch (error) {
    await sql`rollback`.catch(() => {});
    throw error;
  }
}

/** Runs `work` on one connection of `pool`, which nothing else uses meanwhile. */
export async function reserved<T>(pool: Pool, work: (sql: postgres.ReservedSql) => Promise<T>): Promise<T> {
  const connection = await pool.reserve();
  try {
    return await work(connection);
  } finally {
    connection.release();
  }
}
