import { desc, gte, sql } from "drizzle-orm";
import type { DigestLine } from "../../api/gen/rigmesh/v1/digest.js";
import { isoTime } from "../../api/rpc.js";
import type { Database } from "../../platform/store/database.js";
import { preview } from "../messages/notices.js";
import { items } from "../queue/tables.js";
import { type DigestSource, MOST_LINES, type Part } from "./source.js";
import { itemTallies } from "./tables.js";
import { closedBetween, endedAs, OUTCOMES, type Outcome, outcomeCounts } from "./tallies.js";

type Span = typeof itemTallies.$inferSelect;

async function countSpan(db: Database, host: string, firstAt: number, lastAt: number): Promise<Span> {
  const [counts] = await db.select(outcomeCounts(host)).from(closedBetween(firstAt, lastAt));
  return { firstAt, lastAt, finished: 0, failed: 0, ...counts };
}

/** All the time from `since` on, newest first: the stored tallies, and what lies on either side of them. */
async function spansSince(db: Database, since: number, host: string): Promise<Span[]> {
  const tallied = await db
    .select()
    .from(itemTallies)
    .where(gte(itemTallies.firstAt, since))
    .orderBy(desc(itemTallies.firstAt));
  const [newest, oldest] = [tallied[0], tallied.at(-1)];
  const after = await countSpan(db, host, newest ? newest.lastAt + 1 : since, Number.MAX_SAFE_INTEGER);
  return oldest ? [after, ...tallied, await countSpan(db, host, since, oldest.firstAt - 1)] : [after];
}

async function latestLines(db: Database, spans: Span[], outcome: Outcome, host: string): Promise<DigestLine[]> {
  const { id, destination, summary, body, state, history, closedAt } = items;
  const lines: DigestLine[] = [];
  for (const span of spans) {
    if (span[outcome] === 0 || lines.length === MOST_LINES) continue;
    const latest = sql`select id from ${closedBetween(span.firstAt, span.lastAt)}
      where ${endedAs(outcome, host)} limit ${MOST_LINES - lines.length}`;
    const rows = await db
      .select({ id, destination, summary, body, state, history, closedAt })
      .from(items)
      .where(sql`${id} = any(array(${latest}))`);
    for (const row of rows.sort((a, b) => (b.closedAt ?? 0) - (a.closedAt ?? 0))) {
      const ending = [row.state === "denied" && "denied", preview(row.history.at(-1)?.note ?? "")].filter(Boolean);
      const text = `${row.destination}: ${preview(row.summary ?? row.body)}${ending.length > 0 ? ` (${ending.join(": ")})` : ""}`;
      lines.push({ at: isoTime(row.closedAt ?? 0), subject: row.id, text, times: 1 });
    }
  }
  return lines;
}

export const closedItems: DigestSource = async (db, since, host) => {
  const spans = await spansSince(db, since, host);
  const parts: Part[] = [];
  for (const section of OUTCOMES) {
    const count = spans.reduce((sum, span) => sum + span[section], 0);
    parts.push({ section, noun: "item", count, lines: await latestLines(db, spans, section, host) });
  }
  return parts;
};
