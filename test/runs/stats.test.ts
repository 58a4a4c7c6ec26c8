import { describe, expect, test } from "vitest";
import { newItem } from "../../src/features/queue/new-item.js";
import { items } from "../../src/features/queue/tables.js";
import { figuresOf } from "../../src/features/tasks/figures.js";
import { timingSums } from "../../src/features/tasks/item-totals.js";
import { readFigures } from "../../src/features/tasks/stats.js";
import { openStore } from "../store/support.js";
import { DATABASES } from "../support/host.js";

describe.each(DATABASES)("on the %s database", (database) => {
  test("each of many items is counted once, also where several closed in the same millisecond, or a stored span has them", async () => {
    const { store } = await openStore(database);
    const address = { seat: "a-a@x", host: "here" };
    const model = newItem({ id: "model", source: address, to: address, body: "work", tags: [], quiet: true }, 0, 0);
    await store.write((tx) => {
      for (let ms = 1; ms <= 12_000; ms++) {
        const closedAt = 1_000_000 + Math.floor(ms / 7);
        const life = { state: ms % 4 ? "done" : "failed", attempt: 2, claimedAt: closedAt - ms, closedAt };
        tx.insert(items, { ...model, ...life, id: `item-${ms}`, seq: ms, destination: ms % 2 ? "a-a@x" : "a-b@x" });
      }
    });
    const read = (since) => readFigures(store.db, { loads: () => [] }, "here", since);
    const windows = [0, 1_000_000, 1_000_200, 1_000_500, 1_001_600];
    const fromItems = await Promise.all(windows.map(read));
    await store.write(async (tx) => {
      await timingSums("here").add(tx, 1_000_200, 1_000_999);
      await timingSums("here").add(tx, 1_001_000, 1_001_500);
    });
    expect(await Promise.all(windows.map(read))).toEqual(fromItems);
    expect(fromItems[1]).toMatchObject({
      items: { finished: 12_000, failed: 3000, retries: 12_000, meanMs: 6001, p95Ms: 11_400 },
      destinations: [
        { destination: "a-b@x", figures: { finished: 6000, failed: 3000, meanMs: 6001, p95Ms: 11_400 } },
        { destination: "a-a@x", figures: { finished: 6000, failed: 0, meanMs: 6000, p95Ms: 11_399 } },
      ],
    });
  });
});

test("the 95th percentile is that of the sorted times, with any order and repeats", () => {
  for (let length = 1; length < 300; length++) {
    const timesMs = Array.from({ length }, (_, index) => (index * 7919) % (1 + ((length * 31) % 97)));
    const { p95Ms } = figuresOf({ finished: length, failed: 0, retries: 0, timesMs });
    expect(p95Ms).toBe(timesMs.toSorted((a, b) => a - b)[Math.ceil(0.95 * length) - 1]);
  }
});
