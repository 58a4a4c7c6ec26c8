import { sql } from "drizzle-orm";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isOpen } from "../../src/api/vocabulary.js";
import { newMessage } from "../../src/features/messages/message.js";
import { messages } from "../../src/features/messages/tables.js";
import { oldestWork } from "../../src/features/outbox/oldest-work.js";
import { REMOVED_HOST } from "../../src/features/queue/item.js";
import { newItem } from "../../src/features/queue/new-item.js";
import { findOrphans } from "../../src/features/queue/orphans.js";
import { items, itemWaits } from "../../src/features/queue/tables.js";
import { openStore } from "../store/support.js";
import { DATABASES } from "../support/host.js";

const OWNERS = { self: "here", hosts: ["here", "linked"], seats: ["a-a@x", "a-b@x"] };
const address = { seat: "a-a@x", host: "here" };
const model = newItem({ id: "model", source: address, to: address, body: "work", tags: [], quiet: true }, 0, 0);
const numbered = (drafts) =>
  drafts.map((draft, index) => ({ ...model, ...draft, id: `item-${index}`, seq: index + 1, createdAt: index + 1 }));

const seat = fc.constantFrom(...OWNERS.seats, "a-0@x", "a-z@x");
const host = fc.constantFrom(...OWNERS.hosts, "gone", "removed");
const draft = fc
  .record({
    host,
    sourceHost: host,
    destination: seat,
    claimedBy: fc.option(seat),
    state: fc.constantFrom("pending", "in-progress", "blocked", "handed-off", "done"),
    blockedOn: fc.constantFrom("a person", REMOVED_HOST),
    hasMoved: fc.boolean(),
  })
  .map(({ hasMoved, ...row }) => ({
    ...row,
    // Only an item that has moved has a copy on a host other than its source.
    follower: hasMoved || (row.host !== "here" && row.sourceHost !== "here") ? "here" : null,
    claimedBy: row.state === "pending" ? null : row.claimedBy,
    blockedOn: row.state === "blocked" ? row.blockedOn : null,
    closedAt: row.state === "done" ? 1 : null,
  }));

const isOrphan = (row) =>
  !OWNERS.hosts.includes(row.host) ||
  row.blockedOn === REMOVED_HOST ||
  (row.host === "here" && !OWNERS.seats.includes(row.claimedBy ?? row.destination));

/** How many entries of our indexes `work` reads. */
function entriesRead(store, work) {
  return store.write(async (tx) => {
    // The counts of a transaction stay its own only after its first write.
    await tx.db.delete(items).where(sql`id = 'none'`);
    const sum = tx.db
      .select({ entries: sql`sum(pg_stat_get_xact_tuples_returned(indexrelid))`.mapWith(Number) })
      .from(sql`pg_index join pg_class on oid = indrelid`)
      .where(sql`relnamespace = 'rigmesh'::regnamespace`);
    const [before] = await sum;
    await work(tx.db);
    const [after] = await sum;
    return after.entries - before.entries;
  });
}

describe.each(DATABASES)("on the %s database", (database) => {
  test("the orphans, and the oldest copy for a host, are those that a look at every item finds", async () => {
    const { db } = (await openStore(database)).store;
    const property = async (drafts) => {
      const rows = numbered(drafts);
      await db.delete(items);
      await db.insert(items).values(rows);
      const open = rows.filter(({ state }) => isOpen(state));
      const orphans = open.filter(isOrphan).map(({ id }) => id);
      expect((await findOrphans(db, OWNERS)).sort()).toEqual(orphans.sort());
      expect(await oldestWork(db, "here", "linked", [])).toBe(open.find(({ host }) => host === "linked")?.createdAt);
    };
    await fc.assert(fc.asyncProperty(fc.array(draft, { minLength: 1, maxLength: 40, size: "max" }), property), {
      numRuns: 40,
    });
  });

  test.each([0, 3000])("neither reads through a backlog, when planned at %i items", async (plannedAt) => {
    const { store } = await openStore(database);
    const kinds = [{}, { host: "linked" }, { sourceHost: "linked" }];
    const backlog = numbered(Array.from({ length: 3000 }, (_, index) => kinds[index % kinds.length]));
    const add = (rows) =>
      store.write((tx) => {
        for (const row of rows) {
          const { id, seq, host, sourceHost } = row;
          const message = newMessage(
            { id, kind: "message", sender: address, to: { ...address, host }, body: "" },
            seq,
            0,
          );
          tx.insert(items, row);
          tx.insert(itemWaits, { id, item: id, awaited: "other", host, sourceHost });
          tx.insert(messages, { ...message, stage: host === "here" ? "due" : "away" });
        }
      });
    const scan = (db) => Promise.all([findOrphans(db, OWNERS), oldestWork(db, "here", "idle", [])]);
    await add(backlog.slice(0, plannedAt));
    await entriesRead(store, scan);
    await add(backlog.slice(plannedAt));
    const entries = await entriesRead(store, scan);
    expect(entries).toBeGreaterThan(0);
    expect(entries).toBeLessThan(30);
  });
});
