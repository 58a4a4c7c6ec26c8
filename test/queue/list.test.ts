import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { newestItems } from "../../src/features/queue/list.js";
import { newItem } from "../../src/features/queue/new-item.js";
import { items } from "../../src/features/queue/tables.js";
import { openStore } from "../store/support.js";
import { DATABASES } from "../support/host.js";
import "../support/seed.js";

const SEATS = ["a-a@x", "a-b@x", "a-c@x", "a-d@x", "a-e@x"];
/** Mostly a stranger to every filter, so that the newest rows alone often do not fill a page. */
const seat = fc.oneof({ weight: 4, arbitrary: fc.constant("a-z@y") }, fc.constantFrom(...SEATS));
const item = fc.record({
  destination: seat,
  sourceSeat: seat,
  state: fc.constantFrom("pending", "pending", "pending", "blocked", "done"),
  urgency: fc.integer({ min: 0, max: 5 }),
});
const names = fc.option(fc.subarray(SEATS), { nil: undefined });
const filter = fc.record({
  states: fc.subarray(["pending", "blocked", "done"], { minLength: 1 }),
  destinations: names,
  sources: names,
});

describe.each(DATABASES)("on the %s database", (database) => {
  test("a list's pages hold exactly the matching items, newest first", async () => {
    const { db } = (await openStore(database)).store;
    const address = { seat: "a-z@y", host: "here" };
    const model = newItem({ id: "model", source: address, to: address, body: "work", tags: [], quiet: true }, 0, 0);
    const property = async (drafts, { states, destinations, sources }, limit) => {
      const rows = drafts.map((draft, index) => ({ ...model, ...draft, id: `item-${index}`, seq: index + 1 }));
      await db.delete(items);
      await db.insert(items).values(rows);
      const named = (row) => destinations?.includes(row.destination) || sources?.includes(row.sourceSeat);
      const wanted = rows.filter((row) => states.includes(row.state) && (named(row) || !(destinations || sources)));
      const listFrom = async (before) => {
        const page = await newestItems(db, { states, destinations, sources }, before, limit);
        return [...page.rows, ...(page.next === undefined ? [] : await listFrom(page.next))];
      };
      expect(await listFrom(undefined)).toEqual(wanted.reverse());
    };
    const drafts = fc.array(item, { minLength: 40, maxLength: 80 });
    await fc.assert(fc.asyncProperty(drafts, filter, fc.integer({ min: 1, max: 9 }), property), { numRuns: 40 });
  });
});
