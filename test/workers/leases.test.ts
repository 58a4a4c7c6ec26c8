import { expect, onTestFinished, test } from "vitest";
import { WorkerRpc } from "../../src/api/services.js";
import { hasLapsed } from "../../src/features/workers/leases.js";
import { createItem, showItem } from "../support/calls.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";

const SEAT = "dev-one@shop";
const DAY_MS = 86_400_000;

test("a lease lapses after its time and a grace, and starts afresh after a sleep", () => {
  const lease = () => ({ attempt: 1, ms: 10_000, endsAt: 10_000, inGrace: false });
  const checks = (held, times) => times.map((now) => hasLapsed(held, now));
  expect(checks(lease(), [9000, 10_000, 10_400, 10_500])).toEqual([false, false, false, true]);
  for (const before of [9000, 10_000]) {
    const times = [before, DAY_MS, DAY_MS + 9000, DAY_MS + 10_000, DAY_MS + 10_500];
    expect(checks(lease(), times)).toEqual([false, false, false, false, true]);
  }
});

test("a step of the clock, either way, neither lapses a lease nor keeps one", async () => {
  const host = await Host.create();
  onTestFinished(() => host.destroy());
  host.shiftClock(0);
  await upStubs(await host.start(), "shop", [{ id: "one", runtime: "terminal" }]);
  const client = host.client({ seat: SEAT });
  const stateOf = async (id) => (await showItem(client, id)).state;
  const claim = async (id, leaseMs) => {
    await createItem(client, { id, destination: SEAT, body: "work" });
    await client.call(WorkerRpc.take, { holder: id, leaseMs, count: 1 });
  };

  await claim("long", 600_000);
  const expiresAt = new Date(Date.now() + DAY_MS / 2).toISOString();
  await createItem(client, { id: "witness", destination: "human@host", body: "work", expiresAt });
  host.shiftClock(DAY_MS);
  await expect.poll(() => stateOf("witness")).toBe("canceled");

  await claim("short", 1000);
  host.shiftClock(-DAY_MS);
  await expect.poll(() => stateOf("short")).toBe("pending");
  expect(await stateOf("long")).toBe("in-progress");
});
