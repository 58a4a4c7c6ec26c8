import { describe, expect, test } from "vitest";
import { newItem } from "../../src/features/queue/item.js";
import { items } from "../../src/features/queue/tables.js";
import { readFigures } from "../../src/features/tasks/stats.js";
import { openStore } from "../store/support.js";
import { DATABASES } from "../support/host.js";

describe.each(DATABASES)("on the %s database", (database) => {
  test("each of many items is counted once, also where several closed in the same millisecond", async () => {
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
    expect(await readFigures(store.db, { loads: () => [] }, "here", 1_000_000)).toMatchObject({
      items: { finished: 12_000, failed: 3000, retries: 12_000, meanMs: 6001, p95Ms: 11_400 },
      destinations: [
        { destination: "a-b@x", figures: { finished: 6000, failed: 3000, meanMs: 6001, p95Ms: 11_400 } },
        { destination: "a-a@x", figures: { finished: 6000, failed: 0, meanMs: 6000, p95Ms: 11_399 } },
      ],
    });
  });
});
