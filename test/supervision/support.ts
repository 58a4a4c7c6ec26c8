import { expect, vi } from "vitest";
import { SeatRpc } from "../../src/api/services.js";
import { alertsOn } from "../alerts/support.js";
import { createItem, showItem } from "../support/calls.js";
import { bodyOf, received } from "../support/seats.js";

const clients = new WeakMap();

export function clientOf(host) {
  if (!clients.has(host)) clients.set(host, host.client());
  return clients.get(host);
}

/** A supervised stub with an account of its own, unless `more` names one. */
export function agent(id, steps, supervise = {}, more = {}) {
  const env = { RIGMESH_STUB_SCRIPT: steps.join("\n") };
  return { id, runtime: "stub", supervise, account: `account-${id}`, env, ...more };
}

export async function give(host, destination, more = {}) {
  const { item } = await createItem(clientOf(host), { destination, body: "Fix the login.", ...more });
  return item.qitemId;
}

export const bodies = (host, seat) => received(host, seat).map(bodyOf);

export async function seatOn(host, name) {
  const { seats } = await clientOf(host).call(SeatRpc.listSeats, {});
  return seats.find((seat) => seat.canonicalSessionName === name);
}

export function shows(host, name, state) {
  return until(async () => expect((await seatOn(host, name)).agentActivity.state).toBe(state));
}

/** Waits for `check` to pass. `expect.poll` loses track of tests that run side by side. */
export function until(check) {
  return vi.waitFor(check, { timeout: 30_000, interval: 100 });
}

/** Waits until `list` gives exactly one thing, and resolves to that. */
function one(list, what) {
  return until(async () => {
    const found = await list();
    expect(found, what).toHaveLength(1);
    return found[0];
  });
}

export const alertOn = (host, fields) => one(() => alertsOn(host, fields), JSON.stringify(fields));
export const cleared = (host, fields) => until(async () => expect(await alertsOn(host, fields)).toEqual([]));
export const arrival = (host, seat, text) => one(() => received(host, seat).filter((all) => all.includes(text)), text);
export const itemOn = (host, id) => showItem(clientOf(host), id);
export const reaches = (host, id, state) => until(async () => expect((await itemOn(host, id)).state).toBe(state));

export async function eventsOf(host, subject) {
  const events = await host.json(["events", "--subject", subject]);
  return events.map(({ kind }) => kind).filter((kind) => kind.startsWith("supervision."));
}
