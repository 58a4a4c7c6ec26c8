import { count, desc, sql } from "drizzle-orm";
import { isoTime } from "../../api/rpc.js";
import { preview } from "../messages/notices.js";
import { runs } from "../runs/tables.js";
import { type DigestSource, MOST_LINES, type Part } from "./source.js";

const SECTIONS = [
  ["succeeded", "finished"],
  ["failed", "failed"],
] as const;

export const endedRuns: DigestSource = async (db, since) => {
  const { id, name, status, error, finishedAt } = runs;
  // A merge has a line of its own.
  const inWindow = sql`finished_at is not null and finished_at >= ${since} and id !~ '^merge-[0-9a-z]{16}(-|$)'`;
  const counts = await db.select({ status, count: count() }).from(runs).where(inWindow).groupBy(status);
  const parts: Part[] = [];
  for (const [ending, section] of SECTIONS) {
    const found = counts.find((row) => row.status === ending);
    if (!found) continue;
    const rows = await db
      .select({ id, name, error, finishedAt })
      .from(runs)
      // The `||` keeps the plan off the index by status, which holds all of history.
      .where(sql`${inWindow} and ${status} || '' = ${ending}`)
      .orderBy(desc(finishedAt))
      .limit(MOST_LINES);
    const lines = rows.map((run) => ({
      at: isoTime(run.finishedAt ?? since),
      subject: run.id,
      text: preview(run.error ? `${run.name}: ${run.error.message}` : run.name),
      times: 1,
    }));
    parts.push({ section, noun: "run", count: found.count, lines });
  }
  return parts;
};
