import { cpSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { linksOf } from "../faults/observe.js";
import { FaultyProxy } from "../faults/proxy.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { freePort } from "../support/ports.js";

const made = [];
afterAll(() => Promise.all(made.map((each) => (each.destroy ? each.destroy() : each.close()))));

async function create(options) {
  made.push(await Host.create(options));
  return made.at(-1);
}
const linkOf = async (host) => (await linksOf(host.client()))[0];
const isUp = (host) => expect.poll(() => linkOf(host)).toMatchObject({ status: "up" });
const isRefused = (host) =>
  expect.poll(() => linkOf(host)).toMatchObject({ status: "down", problem: expect.stringContaining("Two nodes") });
const events = async (host) => (await host.rig(["events", "--json"])).stdout;

test("a second node from a copy of a home is refused, until a person says that it is the one to keep", async () => {
  const [a, hub, clone] = [await create({ database: "embedded" }), await create(), await create({ database: "fresh" })];
  await Promise.all([a.start(), hub.start()]);
  await a.link(hub);
  await a.stop();
  cpSync(a.home, clone.home, { recursive: true, filter: (path) => !/\.sock$|\/lock$|\.s\.PGSQL/.test(path) });
  await a.start();
  await isUp(a);

  await clone.start();
  await isRefused(clone);
  await expect.poll(() => events(hub)).toContain("host.cloned");
  // It does not get its turn while the first is away, nor by restarting.
  await a.kill();
  await clone.stop();
  await clone.start();
  await isRefused(clone);
  expect(await send(hub.client(), `human@host@${a.id}`, "for one of them")).toMatchObject({ status: "queued" });
  await a.start();
  await isUp(a);
  await expect.poll(() => events(a)).toContain("message.delivered");
  expect(await events(clone)).not.toContain("message.delivered");

  await a.stop();
  expect(await clone.link(hub)).toMatchObject({ status: "up" });
  await a.start();
  await isRefused(a);
});

test("a node that restarts behind a connection that went silent links at once, and so does its restore", async () => {
  const [a, hub, restored] = [await create(), await create(), await create()];
  await Promise.all([a.start(), hub.start()]);
  const proxy = await FaultyProxy.to(hub.port);
  made.push(proxy);
  await a.link(hub, proxy.url);
  const { path } = await a.json(["backup", "a.gz"]);
  // At a new address the hub cannot dial it, so the one stream passes the proxy.
  await a.stop();
  a.env.OPENRIG_PORT = String(await freePort());
  await a.start();
  await isUp(a);

  proxy.blackHole();
  await a.kill();
  await a.start();
  await a.link(hub);
  await isUp(a);

  proxy.cut();
  proxy.heal();
  await a.kill();
  await restored.json(["backup", "restore", path]);
  await restored.start();
  await isUp(restored);
  expect(await events(hub)).not.toContain("host.cloned");
});
