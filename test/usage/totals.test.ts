import { expect, test } from "vitest";
import { DAY_MS } from "../../src/features/usage/calendar.js";
import { itemTotal, totalsSince } from "../../src/features/usage/totals.js";
import { toResponse, UsageStore } from "../../src/features/usage/usage-store.js";
import { openStore } from "../store/support.js";
import { DATABASES } from "../support/host.js";

test("the dearest items of a window are those of its responses, also where an item began before it", async () => {
  const { store } = await openStore(DATABASES.at(-1));
  const now = Date.now();
  // Each item spends on up to four days, and many cost the same.
  const responses = Array.from({ length: 240 }, (_, n) => {
    const item = n % 60;
    const at = Math.round(now - (item / 3 + ((n * n) % 7) * (item % 3) * 0.7) * DAY_MS);
    const spend = {
      id: `r${n}`,
      at,
      model: "claude-sonnet-4-6",
      input: 1 + (n % 7),
      cacheRead: 0,
      cacheWrite: 0,
      output: 0,
    };
    return toResponse(spend, { seat: "a-b@c", rig: "c", item: item === 0 ? "" : `item-${item}` }, at);
  });
  const usage = new UsageStore();
  for (const half of [responses.slice(100), responses.slice(0, 100)]) await store.write((tx) => usage.record(tx, half));

  for (const days of [1, 2.5, 7.3, 12, 19.9, 30]) {
    const since = Math.round(now - days * DAY_MS);
    const costs = new Map();
    for (const { item, at, nanoUsd } of responses) if (at >= since) costs.set(item, (costs.get(item) ?? 0) + nanoUsd);
    const dearest = [...costs].sort(([a, x], [b, y]) => y - x || (a < b ? 1 : -1));
    for (const limit of [1, 5, 20, 100]) {
      const found = await totalsSince({ db: store.db, now }, "item", since, limit);
      expect(
        found.map(({ key, nanoUsd }) => [key, nanoUsd]),
        `${limit} of ${days} days`,
      ).toEqual(dearest.slice(0, limit));
    }
  }
  expect((await itemTotal(store.db, "item-1")).input).toBe(2 + 6 + 3 + 7);
});
