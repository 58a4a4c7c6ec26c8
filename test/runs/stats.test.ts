import { describe, expect, test } from "vitest";
import { newItem } from "../../src/features/queue/new-item.js";
import { items } from "../../src/features/queue/tables.js";
import { figuresOf } from "../../src/features/tasks/figures.js";
import { itemSums } from "../../src/features/tasks/item-totals.js";
import { dropRunSums, RUN_SUMS } from "../../src/features/tasks/run-totals.js";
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
      await itemSums("here").add(tx, 1_000_200, 1_000_999);
      await itemSums("here").add(tx, 1_001_000, 1_001_500);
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

  test("each of many steps is counted once, whether its run has ended or not, or a stored span has it", async () => {
    const { store } = await openStore(database);
    await store.exclusive((sql) =>
      sql.unsafe(`
        insert into rigmesh.runs (id, seq, name, file, priority, source_seat, source_host, step_count, plan, inputs,
          sealed, fingerprints, status, cursor, started_at, finished_at, dismissed)
        select 'run-' || n, n, '"flow"', '""', 'routine', 'a', 'here', 2, '{}', '{}', false, '{}',
          case when n % 100 = 0 then 'running' else 'succeeded' end, 0, 0, case when n % 100 > 0 then n / 7 + n % 3 * 20 end, false
        from generate_series(1, 3000) n;
        insert into rigmesh.run_steps (id, action, status, attempts, failures, round, debug, size, started_at, finished_at)
        select 'run-' || n || '/' || step, 'shell', 'succeeded', 2, 0, 0, false, 0, n / 7 - n * length(step), n / 7
        from generate_series(1, 3000) n, unnest(array['a', 'bb']) step`),
    );
    const read = async (since) => (await readFigures(store.db, { loads: () => [] }, "here", since)).steps;
    expect(await read(0)).toMatchObject([
      { workflow: "flow", step: "bb", figures: { finished: 3000, retries: 3000, meanMs: 3001, p95Ms: 5700 } },
      { workflow: "flow", step: "a", figures: { finished: 3000, retries: 3000, meanMs: 1501, p95Ms: 2850 } },
    ]);
    expect((await read(100))[0].figures.finished).toBe(2301);
    expect(await read(1000)).toEqual([]);

    const readAll = () =>
      Promise.all([0, 50, 100, 130, 250].map((since) => readFigures(store.db, { loads: () => [] }, "here", since)));
    const fromRuns = await readAll();
    expect(fromRuns[0].runs.finished).toBe(2970);
    await store.write(async (tx) => {
      for (const firstAt of [100, 200, 300]) await RUN_SUMS.add(tx, firstAt, firstAt + 99);
    });
    expect(await readAll()).toEqual(fromRuns);

    await store.exclusive(
      (sql) => sql`update rigmesh.runs set status = 'running', finished_at = null where id = 'run-1701'`,
    );
    await store.write((tx) => dropRunSums(tx, 243));
    const [resumed] = await readAll();
    expect([resumed.runs.finished, resumed.steps]).toEqual([2969, fromRuns[0].steps]);
  });
});

test("the 95th percentile is that of the sorted times, with any order and repeats", () => {
  for (let length = 1; length < 300; length++) {
    const timesMs = Array.from({ length }, (_, index) => (index * 7919) % (1 + ((length * 31) % 97)));
    const { p95Ms } = figuresOf({ finished: length, failed: 0, retries: 0, timesMs: Uint32Array.from(timesMs) });
    expect(p95Ms).toBe(timesMs.toSorted((a, b) => a - b)[Math.ceil(0.95 * length) - 1]);
  }
});
