import { expect, vi } from "vitest";
import * as verbs from "../../src/api/verbs/index.js";
import { linksOf } from "../faults/observe.js";
import { manage, repository, spanningFile } from "../spanning/support.js";
import { changeItem, createItem, itemTransitions, nextItems, showItem } from "../support/calls.js";
import { startLoggingHost } from "../support/seats.js";

/** A host with shorthands. `as(seat)` is a client that acts as that seat. */
async function startHost(name, options) {
  const host = await startLoggingHost({ ...options, env: { OPENRIG_HOST_NAME: name, ...options?.env } });
  const clients = new Map();
  const as = (seat) => clients.get(seat) ?? clients.set(seat, host.client({ seat })).get(seat);
  return Object.assign(host, {
    as,
    create: (id, destination, more) => createItem(as(), { id, destination, body: id, ...more }),
    next: async (seat, wish) => (await nextItems(as(seat), wish))[0],
    change: (seat, id, verb, more) => changeItem(as(seat), id, { verb, ...more }),
    show: (id) => showItem(as(), id),
    verbs: async (id) => (await itemTransitions(as(), id)).map(({ verb }) => verb).join(" "),
    shows: (id, fields) => expect.poll(() => showItem(as(), id).catch(String), { message: id }).toMatchObject(fields),
    alerts: async (code) =>
      (await verbs.inbox.perform(as(), {}, { host: host.id })).entries.filter((alert) => alert.code === code),
  });
}

/** Hosts with these names. The first has the repository `shop`, and may manage the others. */
export async function startHosts(names, options = {}) {
  const hosts = await Promise.all(names.map((name) => startHost(name, options[name])));
  await manage(...hosts);
  repository(hosts[0], "shop");
  return hosts;
}

export function upRig(origin, name, members, top) {
  return origin.json(["up", origin.write(`shop/${name}.yaml`, spanningFile(name, members, top))]);
}

/** Waits until every link is up, and no record is on its way. */
export async function settled(hosts) {
  const quiet = async () => {
    const links = (await Promise.all(hosts.map((host) => linksOf(host.as())))).flat();
    return links.every(({ status, backlog }) => status === "up" && backlog === 0);
  };
  // Twice, because a host may be given a record just after it was asked.
  await vi.waitUntil(async () => (await quiet()) && quiet(), { interval: 10, timeout: 30_000 });
}
