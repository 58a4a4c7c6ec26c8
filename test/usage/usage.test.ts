import { existsSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { appendSpend, spendFile } from "../../src/features/seats/runtimes/spend.js";
import { createItem, send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { costs, spender, TZ, up, usageBy } from "./support.js";

const [A, B, ODD, WORK] = ["a", "b", "odd", "work"].map((id) => `dev-${id}@shop`);
const HOUR = 3_600_000;
let host: Host;
let client: ReturnType<Host["client"]>;

const response = (id, more) => ({
  ...{ id, at: Date.now(), model: "claude-sonnet-4-6" },
  ...{ input: 1000, cacheRead: 0, cacheWrite: 0, output: 0, ...more },
});

beforeAll(async () => {
  host = await Host.start({ env: { TZ } });
  client = host.client();
  await up(host, "shop", [
    spender("a", ["spend 1000000 100000"]),
    spender("b", ["spend 1"]),
    spender("odd", ["spend 500 5 home-made"]),
    spender("work", ["claim spend 2000000 then finish"]),
  ]);
});
afterAll(() => host.destroy());

test("a seat's responses are summed, priced, shown by ps and exported", async () => {
  expect((await host.rig(["usage"])).stdout).toBe("No model was used in the last 24h.\n");
  for (const text of ["one", "two"]) await send(client, A, text);
  await costs(client, "seat", A, 9);
  const row = { inputTokens: 2_000_000, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 200_000, costUsd: 9 };
  expect(await host.json(["usage"])).toEqual([{ key: A, ...row }]);
  const keys = {
    rig: "shop",
    item: null,
    model: "claude-sonnet-4-6",
    host: host.id,
    day: new Date().toLocaleDateString("sv", { timeZone: TZ }),
  };
  for (const [by, key] of Object.entries(keys)) expect((await usageBy(client, by))[key]).toMatchObject({ key, ...row });
  expect((await host.rig(["ps", "--nodes"])).stdout).toMatch(/dev-a@shop .* \$9\.00 /);
  const metrics = await (await fetch(`${host.url}/metrics`)).text();
  expect(metrics).toContain('rig_usage_tokens_total{kind="output"} 200000\n');
  expect(metrics).toContain("rig_usage_cost_usd_total 9\n");
});

test("a cost that is not known is null, also in a sum", async () => {
  await send(client, ODD, "go");
  await costs(client, "seat", ODD, null);
  expect((await usageBy(client, "rig")).shop).toMatchObject({ inputTokens: 2_000_500, costUsd: null, pricedUsd: 9 });
  const { stdout } = await host.rig(["usage"]);
  expect(stdout).toMatch(/dev-odd@shop .* unknown\ntotal .* over \$9\.00\n.*estimate at list prices/);
});

test("a response counts for the item that its seat held, though that is closed by now", async () => {
  await createItem(client, { id: "qitem-costly", destination: WORK, body: "do it" });
  await costs(client, "item", "qitem-costly", 6);
});

test("a response counts once, with its highest counts, also if it came while the node was dead", async () => {
  const file = spendFile(host.home, B);
  appendSpend(file, response("first", { output: 1 }));
  await expect.poll(async () => (await usageBy(client, "seat"))[B]?.outputTokens).toBe(1);
  await host.kill();
  appendSpend(file, response("first", { output: 70 }), response("first", { output: 1 }), { id: "no model, no time" });
  appendSpend(file, ...Array.from({ length: 250 }, (_, n) => response(`more ${n % 210}`, { cacheRead: 10 })));
  await host.start();
  const spent = await usageBy(client, "seat");
  expect(spent[B]).toMatchObject({ inputTokens: 211_000, cacheReadTokens: 2100, outputTokens: 70, costUsd: 0.63468 });
  expect(spent[A].costUsd).toBe(9);
});

test("a window begins where it is asked to, within a day and within an hour", async () => {
  const ages = [0.2, 0.7, 1.5, 13, 23.9, 24.1, 30, 47, 49, 24 * 20];
  const now = Date.now();
  appendSpend(
    spendFile(host.home, B),
    ...ages.map((age) => response(`aged ${age}`, { model: "aged", input: 1, at: Math.round(now - age * HOUR) })),
  );
  const counted = async (since) => (await usageBy(client, "model", { since })).aged?.inputTokens;
  await expect.poll(() => counted("30d")).toBe(10);
  const windows = { "5m": undefined, "30m": 1, "1h": 2, "12h": 3, "24h": 5, "2d": 8, "999999w": 10 };
  for (const [since, count] of Object.entries(windows)) expect(await counted(since), since).toBe(count);
});

test("bad flags are refused", async () => {
  expect((await host.rig(["usage", "--by", "colour"])).stderr).toMatch(/seat, rig, item, model, host/);
  expect(await host.refusal(["usage", "--since", "yesterday"])).toMatchObject({ error: "invalid_argument" });
});

test("all hosts are summed, namesakes are kept apart, and a deleted rig's usage stays", async () => {
  const other = await Host.start();
  onTestFinished(() => other.destroy());
  await host.link(other);
  await up(other, "shop", [spender("a", ["spend 1000000"])]);
  await send(other.client(), A, "go");
  await costs(other.client(), "seat", A, 3);
  await other.json(["down", "shop", "--delete"]);
  await expect.poll(() => existsSync(spendFile(other.home, A))).toBe(false);
  const seats = await usageBy(client, "seat", { allHosts: true });
  expect([seats[`${A}@${host.id}`].costUsd, seats[`${A}@${other.id}`].costUsd]).toEqual([9, 3]);
  const [here, all] = await Promise.all([false, true].map((allHosts) => usageBy(client, "model", { allHosts })));
  expect(all["claude-sonnet-4-6"].costUsd).toBeCloseTo(here["claude-sonnet-4-6"].costUsd + 3);
  expect(Object.keys(await usageBy(client, "host", { host: other.id }))).toEqual([other.id]);
});
