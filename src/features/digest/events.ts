import { sql } from "drizzle-orm";
import type { DigestSection } from "../../api/client/digest.js";
import { isoTime } from "../../api/rpc.js";
import { groupBy } from "../../base/collections.js";
import { events, IS_RARE } from "../../platform/store/tables.js";
import { preview } from "../messages/notices.js";
import { type DigestSource, MOST_LINES } from "./source.js";

type Wording = [section: DigestSection, noun: string, text: (data: Record<string, unknown>) => string];

const PROMPTED_AFTER: Record<string, string> = {
  limit: "its usage limit",
  hold: "a pause",
  error: "a model's error",
  compacted: "a compaction",
  answer: "your answer",
  started: "it started",
  resumed: "it resumed",
};

/** The events that a digest reports. A kind that is not of a busy family needs only its row here. */
const WORDINGS: Record<string, Wording> = {
  "merge.landed": ["finished", "merge", ({ title, author, into }) => `${title} (by ${author}) is on ${into}`],
  "merge.returned": ["failed", "merge", ({ title, author, reason }) => `${title} went back to ${author}. ${reason}`],
  "seat.exited": ["failed", "seat exit", ({ reason }) => `${reason}`],
  "notify.failed": ["failed", "notifier outage", () => "could not send; see `rig notify ls`"],
  "supervision.restarted": ["automatic", "restart", ({ reason }) => `restarted, as it ${reason}`],
  "supervision.prompted": [
    "automatic",
    "prompt",
    ({ after }) => `told to go on after ${PROMPTED_AFTER[`${after}`] ?? after}`,
  ],
  "supervision.reminded": ["automatic", "reminder", ({ items }) => `reminded of ${items}`],
  "supervision.compacted": ["automatic", "compaction", () => "had its full context compacted"],
  "supervision.moved": ["automatic", "handoff", ({ item, to }) => `${item} went to its fallback ${to}`],
  "supervision.returned": ["automatic", "returned item", ({ item, to }) => `${item} went back to ${to}`],
  "supervision.paused": ["automatic", "pause", ({ reason }) => `paused: ${reason}`],
  "account.limited": ["automatic", "usage limit", ({ until }) => `held at its limit${until ? ` until ${until}` : ""}`],
};

/** One line for each kind and subject, so that a seat that was restarted all night takes no more room than another. */
export const reportedEvents: DigestSource = async (db, since) => {
  // Events have no index by time, but they are in its order, so this walks back to the first that is too old.
  const before = sql`select seq from ${events} where ${IS_RARE} and at < ${since} order by seq desc limit 1`;
  const grouped = sql`select max(seq) as latest, count(*) as times, sum(count(*)) over (partition by kind) as total,
      rank() over (partition by kind order by max(seq) desc) as place
    from ${events} where ${IS_RARE} and seq > coalesce((${before}), 0) and kind in ${Object.keys(WORDINGS)}
    group by kind, subject`;
  const rows = await db
    .select({
      kind: sql<string>`kind`,
      subject: sql<string>`subject`,
      at: sql`at`.mapWith(Number),
      data: sql`data`.mapWith(events.data),
      times: sql`times`.mapWith(Number),
      total: sql`total`.mapWith(Number),
    })
    .from(sql`(${grouped}) grouped, lateral (select * from ${events} where seq = latest offset 0) event`)
    .where(sql`place <= ${MOST_LINES}`)
    .orderBy(sql`latest desc`);
  const byKind = groupBy(rows, ({ kind }) => kind);
  return Object.entries(WORDINGS).map(([kind, [section, noun, word]]) => {
    const found = byKind.get(kind) ?? [];
    const lines = found.map(({ at, subject, data, times }) => ({
      at: isoTime(at),
      subject,
      text: preview(word(data)),
      times,
    }));
    return { section, noun, count: found[0]?.total ?? 0, lines };
  });
};
