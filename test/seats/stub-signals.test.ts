import { afterAll, expect, onTestFinished, test } from "vitest";
import { Host } from "../support/host.js";
import { Bench, rigFile } from "./support.js";

const bench = new Bench();
afterAll(() => bench.destroy());

const start = (...steps) => bench.start({ env: { RIGMESH_STUB_SCRIPT: steps.join("\n") } });

async function turn(seat) {
  const before = (await seat.control.signals()).turn?.at;
  await bench.send(seat, "go");
  await expect.poll(async () => (await seat.control.signals()).turn?.at).not.toBe(before);
  return (await seat.control.signals()).turn;
}

test("a stub says how each turn ended, and stays full until it is compacted", async () => {
  const seat = await start("show", "signed-out", "error", "limit", "full", "show");
  expect((await seat.control.signals()).reset.cause).toBe("started");
  for (const outcome of ["completed", "signed_out", "failed", "limited", "context_full", "context_full"])
    expect((await turn(seat)).outcome).toBe(outcome);
  expect(await seat.control.compact()).toBe(true);
  expect((await seat.control.signals()).reset.cause).toBe("compacted");
  expect((await turn(seat)).outcome).toBe("completed");
});

test("a limit holds until its reset, and the stub goes on by itself unless that is dismissed", async () => {
  const seat = await start("limit 50 continue", "show", "limit 600000 continue");
  await bench.send(seat, "go");
  await expect.poll(() => bench.received(seat)).toEqual(["go", "Continue."]);
  const { resetsAt, continues } = await turn(seat);
  expect([resetsAt > Date.now(), continues]).toEqual([true, true]);
  await seat.control.dismissLimit();
  expect(await turn(seat)).toMatchObject({ outcome: "limited", resetsAt, continues: false });
});

test("work shows progress, and an interrupt ends it", async () => {
  const seat = await start("work");
  await bench.send(seat, "go");
  await expect.poll(() => seat.activity()).toBe("running");
  const { progressAt } = await seat.control.signals();
  await expect.poll(async () => (await seat.control.signals()).progressAt).toBeGreaterThan(progressAt);
  expect(await seat.control.compact()).toBe(false);
  expect(await seat.control.interrupt()).toBe(true);
  expect([await seat.activity(), (await seat.control.signals()).turn.outcome]).toEqual(["idle", "interrupted"]);
});

test("a stub claims an item and crashes, and once resumed finishes the item that it is told of", async () => {
  const host = await Host.start();
  onTestFinished(async () => {
    await host.json(["down", "shop"]);
    await host.destroy();
  });
  const seat = "dev-main@shop";
  const env = { RIGMESH_STUB_SCRIPT: "claim crash\nfinish all done" };
  await host.json(["up", host.write("rig.yaml", rigFile("shop", [{ id: "main", runtime: "stub", env }]))]);
  const { qitemId: id } = await host.json(["queue", "create", "--destination", seat, "--body", "Count."]);
  const item = () => host.json(["queue", "show", id]);
  await expect.poll(async () => (await host.json(["ps", "--nodes"]))[0].sessionStatus).toBe("exited");
  expect((await item()).state).toBe("in-progress");
  expect(await host.json(["restart", seat])).toMatchObject({ outcome: "resumed" });
  await host.json(["send", seat, `You hold ${id}.`]);
  await expect.poll(async () => (await item()).state).toBe("done");
});
