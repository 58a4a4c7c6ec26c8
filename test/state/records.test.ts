import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { nodeCaller } from "../../src/api/caller.js";
import { finishTasks, reopenTasks, stateRetention } from "../../src/features/state/lifetime.js";
import { appendAt, readHeads, readRecords } from "../../src/features/state/records.js";
import { State } from "../../src/features/state/state.js";
import { embeddedBackend } from "../../src/platform/store/embedded/backend.js";
import { Store } from "../../src/platform/store/store.js";
import { Timer } from "../../src/platform/timer/timer.js";
import { Host } from "../support/host.js";

let host;
let store;
let state;

beforeAll(async () => {
  const log = pino({ level: "silent" });
  host = await Host.create({ database: "embedded" });
  store = await Store.open(embeddedBackend(host.home, log), log);
  state = new State(store, new Timer(store, log));
});
afterAll(async () => {
  await state.stop();
  await store.close();
  await host.destroy();
});

test("appended versions are read back in the order asked", async () => {
  const [a, b] = [
    { taskId: "run", key: "a\0" },
    { taskId: "run", key: "b" },
  ];
  await store.write(async (tx) => {
    const heads = await readHeads(tx.db, [a]);
    for (const payloadJson of ["1", "2", "3"]) appendAt(tx, heads, { ...a, payloadJson });
  });
  const found = await readRecords(store.db, [
    { ...b, version: 1 },
    { ...a, version: 3 },
    { ...a, version: 1 },
  ]);
  expect(found).toMatchObject([undefined, { version: 3, payloadJson: "3" }, { version: 1, payloadJson: "1" }]);
});

test("only tasks that have stayed finished past the cutoff are archived", async () => {
  const refs = ["finished", "reopened", "open"].map((taskId) => ({ taskId, key: "k" }));
  await store.write(async (tx) => {
    for (const ref of refs) appendAt(tx, new Map(), { ...ref, payloadJson: "{}" });
    await finishTasks(tx, ["finished", "reopened", "finished"]);
    await reopenTasks(tx, ["reopened"]);
  });
  const sweep = (cutoff) => store.write((tx) => stateRetention(tx, cutoff));
  expect([await sweep(0), await sweep(Date.now() + 1), await sweep(Date.now() + 1)]).toEqual([0, 1, 0]);
  expect(
    (
      await readRecords(
        store.db,
        refs.map((ref) => ({ ...ref, version: 1 })),
      )
    ).map((row) => row?.taskId),
  ).toEqual([undefined, "reopened", "open"]);
  expect((await state.read({ ...refs[0], archived: true })).rows).toMatchObject([{ ...refs[0], payloadJson: "{}" }]);
});

test("a client can neither write a run's step nor expire the run", async () => {
  state.reserve(async () => new Map([["owned", ["step"]]]));
  const put = (key, ttlMs) =>
    state.put({ writeId: key, taskId: "owned", key, payloadJson: "1", dependencies: [], ttlMs }, nodeCaller("here"));
  await expect(put("step")).rejects.toMatchObject({ code: "invalid_argument" });
  await expect(put("notes", 1000)).rejects.toMatchObject({ code: "invalid_argument" });
  expect((await put("notes")).version).toBe(1);
});
