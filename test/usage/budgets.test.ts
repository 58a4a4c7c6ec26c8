import { afterAll, beforeAll, expect, test } from "vitest";
import { SeatRpc } from "../../src/api/services.js";
import * as verbs from "../../src/api/verbs/index.js";
import { parseTitle } from "../../src/features/seats/runtimes/stub/protocol.js";
import { createItem, send, showItem } from "../support/calls.js";
import type { Host } from "../support/host.js";
import { arrival, received, startLoggingHost } from "../support/seats.js";
import { costs, spender, up } from "./support.js";

const DAY = 86_400_000;
let host: Host;
let client: ReturnType<Host["client"]>;

async function alertOf(subject) {
  const alerts = await host.json(["inbox"]);
  return alerts.find((alert) => alert.code === "budget.reached" && alert.subject === subject);
}

async function raised(subject) {
  await expect.poll(() => alertOf(subject)).toBeDefined();
  return alertOf(subject);
}

async function activity(name) {
  const { seats } = await client.call(SeatRpc.listSeats, {});
  return seats.find((seat) => seat.canonicalSessionName === name).agentActivity.state;
}

function lastTurn(seat) {
  return parseTitle(host.tmux("display-message", "-p", "-t", `=${seat}:`, "#{pane_title}").trim()).signals.turn;
}

async function isHeld(seat, text, reason) {
  expect(await send(client, seat, text)).toMatchObject({ status: "held", reason: expect.stringContaining(reason) });
  expect(received(host, seat).join()).not.toContain(text);
}

beforeAll(async () => {
  host = await startLoggingHost({ env: { TZ: "UTC" } });
  await host.stop();
  // Noon, so that no test meets a midnight that it did not ask for.
  host.noon = DAY / 2 - (Date.now() % DAY);
  host.shiftClock(host.noon);
  await host.start();
  client = host.client();
});
afterAll(() => host.destroy());

test("a budget ends the turn and holds messages, through a restart, until it is raised", async () => {
  const seat = "dev-a@day";
  await up(host, "day", [
    spender("a", ["claim spend 1000000 then work", "work", "show"], { budget: { usd_per_day: 2 } }),
  ]);
  await createItem(client, { id: "qitem-long", destination: seat, body: "work for ever" });
  const alert = await raised(seat);
  expect(alert.summary).toBe(`${seat} has reached its budget of $2.00 for today.`);
  expect(alert.body).toContain(alert.summary);
  expect(alert.choices.map(({ id }) => id)).toEqual(["raise", "wait"]);
  await expect.poll(() => activity(seat)).toBe("idle");
  await isHeld(seat, "behind the budget", "budget of $2.00");
  const { progress } = await showItem(client, "qitem-long");
  expect(progress).toMatchObject({ state: "stuck", reason: expect.stringContaining("budget") });
  expect(await (await fetch(`${host.url}/metrics`)).text()).toMatch(/ratio 1\.5\n.*rig_budget_held_seats 1\n/s);

  await host.kill();
  await host.start();
  expect(await alertOf(seat)).toMatchObject({ id: alert.id, since: alert.since });
  expect(received(host, seat)).toHaveLength(1);
  const before = lastTurn(seat);
  host.tmux("send-keys", "-t", `=${seat}:`, "typed by a person", "Enter");
  await expect.poll(() => lastTurn(seat)).toSatisfy(({ at, outcome }) => at > before.at && outcome === "interrupted");
  for (const text of ["3", "1,50", "lots"])
    expect((await host.refusal(["answer", seat, "raise", "--text", text])).message).toContain("above the $3.00");
  await host.json(["answer", seat, "raise", "--text", "$10"]);
  await arrival(host, seat, "behind the budget");
  expect(await alertOf(seat)).toBeUndefined();
});

test("an item's budget holds its seat until that is raised or the item is gone", async () => {
  const seat = "dev-a@item";
  const steps = ["claim spend 1000000 then work", "spend 1000000 then work", "show"];
  await up(host, "item", [spender("a", steps)], { budget: { usd_per_item: 2 } });
  await createItem(client, { id: "qitem-dear", destination: seat, body: "work for ever" });
  const first = await raised(seat);
  expect(first.summary).toContain("$2.00 for qitem-dear");
  await expect.poll(() => activity(seat)).toBe("idle");
  // It is told to go on, and does.
  await host.json(["answer", first.id, "raise"]);
  await costs(client, "item", "qitem-dear", 6);
  expect((await raised(seat)).summary).toContain("$5.00 for qitem-dear");
  expect(await host.refusal(["answer", first.id, "raise"])).toMatchObject({ error: "alert_gone" });
  await isHeld(seat, "after the item", "qitem-dear");
  await host.json(["queue", "update", "qitem-dear", "--state", "canceled"]);
  await arrival(host, seat, "after the item");
});

test("a budget in dollars cannot be kept on a model with no price, and says so", async () => {
  const seat = "dev-a@odd";
  await up(host, "odd", [spender("a", ["spend 5 5 home-made"]), spender("b", ["spend 5"])], {
    budget: { usd_per_day: 50 },
  });
  await send(client, seat, "go");
  expect((await raised(seat)).summary).toContain('"home-made" is not known');
  await isHeld(seat, "uncounted", "home-made");
  expect(await send(client, "dev-b@odd", "priced")).toMatchObject({ status: "delivered" });
  await host.json(["answer", seat, "raise"]);
  await arrival(host, seat, "uncounted");
});

test("a changed budget applies to running seats", async () => {
  const pool = "dev-a@edit";
  const withBudget = (tokens) =>
    up(host, "edit", [spender("a", ["spend 60", "show"], { replicas: 2, budget: { tokens_per_day: tokens } })]);
  await withBudget(100);
  for (const n of [1, 2]) await send(client, `dev-a-${n}@edit`, "go");
  await raised(pool);
  await isHeld("dev-a-1@edit", "after the edit", "100 tokens");
  await withBudget(1000);
  await arrival(host, "dev-a-1@edit", "after the edit");
  expect(await alertOf(pool)).toBeUndefined();
});

test("a rig's seats share its budget, and `wait` lasts until midnight", async () => {
  await up(host, "team", [spender("a", ["spend 60"]), spender("b", ["spend 60", "show"])], {
    budget: { tokens_per_day: 100 },
  });
  for (const seat of ["dev-a@team", "dev-b@team"]) await send(client, seat, "go");
  await verbs.answer.perform(client, { id: (await raised("team")).id, choice: "wait" });
  expect(await alertOf("team")).toBeUndefined();
  await isHeld("dev-b@team", "good morning", "team has reached its budget of 100 tokens");
  host.shiftClock(host.noon + DAY / 2 + 1000);
  await arrival(host, "dev-b@team", "good morning");
});

test.each([
  ["usd_per_day: -1", "above 0"],
  ["usd_per_day: $20", "such as 20"],
  ["tokens_per_day: 1.5", "whole number"],
  ["usd_per_week: 5", "usd_per_"],
])("the budget `%s` is refused with its line", async (line, hint) => {
  const text = `name: bad\npods: [{id: dev, members: [{id: a, runtime: stub}]}]\nbudget:\n  ${line}\n`;
  const { code, stderr } = await host.rig(["up", host.write("bad.yaml", text)]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/bad\.yaml:4:/)]);
  expect(stderr).toContain(hint);
});
