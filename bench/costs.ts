// Where a row's time and disk go, for those that miss their targets.
import postgres from "postgres";
import type { Host } from "../test/support/host.js";
import { elapsedMs, type Row } from "./measure.js";
import { cpuMs } from "./processes.js";

export async function withSql<T>(url: string, work: (sql: postgres.Sql) => Promise<T>): Promise<T> {
  const sql = postgres(url, { max: 1 });
  return work(sql).finally(() => sql.end());
}

/** The server's own processes, and those that serve nodes. */
async function serverPids(url: string | undefined): Promise<number[]> {
  if (!url) return [];
  const rows = await withSql(
    url,
    (sql) => sql`select pid from pg_stat_activity where application_name = 'rigmesh' or datname is null`,
  );
  return rows.map(({ pid }) => pid);
}

/** How many pieces of work are done in a second, and then the processor time that each took. Linux only. */
export async function* rateAndCost(
  hosts: Host[],
  row: Omit<Row, "value" | "unit">,
  total: number,
  work: () => Promise<unknown>,
): AsyncGenerator<Row> {
  const nodes = hosts.map(({ pid }) => pid);
  const groups = {
    node: nodes,
    PostgreSQL: await serverPids(hosts[0].env.OPENRIG_DATABASE_URL),
    seats: hosts.flatMap((host) => host.processes()).filter((pid) => !nodes.includes(pid)),
  };
  const spent = (): number[] => [
    ...Object.values(groups).map((pids) => cpuMs(pids)),
    cpuMs([process.pid], "with children"),
  ];
  const before = spent();
  const ms = await elapsedMs(work);
  const costs = spent().map((after, index) => (1000 * (after - before[index])) / total);
  const parts = [...Object.keys(groups), "caller"].map((name, index) => ({ name, value: costs[index] }));
  yield { ...row, value: (1000 * total) / ms, unit: "/s" };
  yield { name: "  processor time for each", value: costs.reduce((sum, cost) => sum + cost), unit: "µs", parts };
}

async function kilobytesByTable(url: string): Promise<Map<string, number>> {
  const rows = await withSql(url, (sql) =>
    sql`select relname, pg_total_relation_size(relid) from pg_stat_user_tables`.values(),
  );
  return new Map(rows.map(([name, bytes]) => [name, bytes / 1000]));
}

/** By how many KB the database grows for each piece of work, its indexes and dead rows included. */
export async function diskCost(
  url: string,
  total: number,
  work: () => Promise<unknown>,
): Promise<Pick<Row, "value" | "parts">> {
  const before = await kilobytesByTable(url);
  await work();
  const parts = [...(await kilobytesByTable(url))].map(([name, size]) => ({
    name,
    value: (size - (before.get(name) ?? 0)) / total,
  }));
  return { value: parts.reduce((sum, { value }) => sum + value, 0), parts };
}
