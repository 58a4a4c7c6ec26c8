import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decode, encode } from "../../src/api/rpc.js";
import { EventRpc } from "../../src/api/services.js";
import { parseJson } from "../../src/base/json.js";
import { eventRoutes } from "../../src/features/events/handlers.js";
import { EventLog } from "../../src/platform/store/events.js";
import { events } from "../../src/platform/store/tables.js";
import { DATABASES } from "../support/host.js";
import "../support/seed.js";
import { openStore } from "./support.js";

const event = fc.record({
  gap: fc.constantFrom(1, 2, 19_999, 20_000, 20_001, 100_000_000),
  kind: fc.constantFrom("queue.done", "queue.failed", "seat.exited", "step.running", "rig.up"),
  subject: fc.constantFrom("a", "b"),
});
const filter = fc.record({
  kinds: fc.subarray(["queue.", "queue.failed", "s", "seat.", "rig.up", "q", ""], { maxLength: 2 }),
  subject: fc.constantFrom(undefined, undefined, "a"),
});

describe.each(DATABASES)("on the %s database", (database) => {
  test("pages and tails hold exactly the matching events, whatever gaps lie between them", async () => {
    const { store } = await openStore(database);
    const property = async (drafts, query, limit) => {
      const log = new EventLog(store);
      let seq = 0;
      const rows = drafts.map(({ gap, ...rest }) => {
        seq += gap;
        return { ...rest, seq, at: 0, data: {} };
      });
      await store.db.delete(events);
      await store.db.insert(events).values(rows);
      const wanted = rows.filter(
        ({ kind, subject }) =>
          subject === (query.subject ?? subject) &&
          (query.kinds.length === 0 || query.kinds.some((prefix) => kind.startsWith(prefix))),
      );
      const readFrom = async (after) => {
        const page = await log.read({ ...query, after, limit });
        expect(page.events.length).toBeLessThanOrEqual(limit);
        return page.events.length === 0 ? [] : [...page.events, ...(await readFrom(page.cursor))];
      };
      const stored = wanted.map(({ data, ...rest }) => ({ ...rest, dataJson: JSON.stringify(data) }));
      expect(await readFrom(0)).toEqual(stored);
      expect(await readFrom(await log.tail(limit, query))).toEqual(stored.slice(-limit));
      expect(await readFrom(await log.tail(0, query))).toEqual([]);
    };
    const drafts = fc.array(event, { minLength: 1, maxLength: 12 });
    await fc.assert(fc.asyncProperty(drafts, filter, fc.integer({ min: 1, max: 4 }), property), { numRuns: 40 });
  });

  test("a page that was read ahead hides no later event, and is given to no other query", async () => {
    const { store } = await openStore(database);
    const log = new EventLog(store);
    const emit = (...subjects) => store.write((tx) => subjects.map((subject) => tx.emit("rig.up", subject)));
    const subjects = async (query) => (await log.read({ limit: 2, ...query })).events.map(({ subject }) => subject);
    await emit("a", "b", "c");
    const { cursor } = await log.read({ after: 0, limit: 2 });
    await emit("d", "e");
    expect(await subjects({ after: cursor })).toEqual(["c", "d"]);
    await log.read({ after: 0, limit: 2 });
    expect(await subjects({ after: cursor, subject: "e" })).toEqual(["e"]);
  });
});

test("an event's long number keeps its digits and its type", async () => {
  const { store } = await openStore(DATABASES.at(-1));
  const dataJson = '{"id":12345678901234567891}';
  await store.write((tx) => tx.emit("test.wrote", "long", parseJson(dataJson)));
  const { requestType, responseType } = EventRpc.read;
  const { serve } = eventRoutes({ events: new EventLog(store) }).find(({ method }) => method === EventRpc.read);
  const answer = await serve(encode(requestType, requestType.fromPartial({ after: 0 })), {});
  expect(decode(responseType, answer).events).toMatchObject([{ dataJson }]);
});
