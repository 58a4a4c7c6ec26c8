import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { PgPreparedQuery } from "drizzle-orm/pg-core";
import { drizzle, type PostgresJsDatabase } from "drizzle-orm/postgres-js";
import type postgres from "postgres";
import { isDatabaseOutage, messageOf, QueryFailure, RigError, systemCode } from "../../api/errors.js";
import { describeFailure, TLS_FAILURE } from "./failures.js";

export type Database = PostgresJsDatabase;
export type Pool = postgres.Sql;
/** What a pool and one of its connections have in common. */
export type Sql = postgres.ISql;

/** Every query of ours is a lookup by index, and a plan that is cached while a table is empty must stay one. */
export const SESSION_SETTINGS = {
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  plan_cache_mode: "force_generic_plan",
  jit: "off",
  synchronous_commit: "on",
};

// Drizzle's own error quotes the parameters, which hold users' text, and it has no option for another. We use no cache.
Object.assign(PgPreparedQuery.prototype, {
  queryWithCache: async (_text: string, _parameters: unknown[], run: () => Promise<unknown>): Promise<unknown> => {
    try {
      return await run();
    } catch (cause) {
      const code = systemCode(cause) ?? "";
      throw new QueryFailure(
        OUTAGE.test(code) || TLS_FAILURE.test(code) ? unavailable(cause) : RigError.from(cause),
        cause,
      );
    }
  },
});

/** Drizzle over whichever connection `route` picks for each query. Each distinct query is prepared once. */
export function databaseOver(pool: Pool, route: (text: string) => Sql = () => pool): Database {
  const unsafe = (text: string, parameters: postgres.ParameterOrJSON<never>[]): unknown =>
    route(text).unsafe(text, parameters, { prepare: true });
  return drizzle(new Proxy(pool, { get: (target, key) => (key === "unsafe" ? unsafe : Reflect.get(target, key)) }));
}

/** Builds a hot query's SQL once for each database handle, instead of on every call. */
export function prepared<T>(build: (db: Database) => { prepare(name: string): T }): (db: Database) => T {
  const built = new WeakMap<Database, T>();
  return (db) => {
    const query = built.get(db) ?? build(db).prepare("prepared");
    built.set(db, query);
    return query;
  };
}

/**
 * Failures that say nothing against the write: a peer's record that meets one must be sent again, never refused. They
 * are the SQLSTATE classes for connections, logins, a missing database, rollbacks, resources, intervention, the system
 * and corruption; a read-only server, a lock timeout and a lost privilege; and the network's own.
 */
const OUTAGE =
  /^((08|28|3D|40|53|57|58|XX)...|25006|55P03|42501|QUERY_TIMEOUT|CONNECT.*|ECONN.*|EPIPE|ETIMEDOUT|E.*UNREACH|ENOSPC|ENOTFOUND|EAI_AGAIN)$/;

/** The failure to report if the database as a whole is at fault, rather than one query. */
export function outage(thrown: unknown): RigError | undefined {
  if (thrown instanceof RigError) return isDatabaseOutage(thrown) ? thrown : undefined;
  if (thrown instanceof QueryFailure) return outage(thrown.reported);
  const cause = thrown instanceof Error && !systemCode(thrown) && thrown.cause instanceof Error ? thrown.cause : thrown;
  return OUTAGE.test(systemCode(cause) ?? "") ? unavailable(cause) : undefined;
}

export function unavailable(cause: unknown): RigError {
  return describeFailure(systemCode(cause) ?? "", messageOf(cause));
}

/** What to log and report for any error. */
export function explain(thrown: unknown): unknown {
  // A file of the node's own found no room. It stays an `outage`, so that what met it is tried again, but any disk may be meant.
  if (systemCode(thrown) === "ENOSPC") return thrown;
  return outage(thrown) ?? (thrown instanceof QueryFailure ? thrown.cause : thrown);
}

/** `column` is one of the values in the placeholder `name`. Unlike `in (…)`, its SQL is the same for any number. */
export function anyOf(column: SQLWrapper, name: string): SQL {
  return sql`${column} = any(${sql.placeholder(name)})`;
}
