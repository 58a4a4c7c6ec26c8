import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { linksOf } from "../faults/observe.js";
import { linkThroughProxies } from "../faults/proxy.js";
import { cancelRun } from "../support/calls.js";
import { shop, TWO } from "./pair.js";

const NOBODY = "dev-typo@shop";
let a;
let b;
let c;
let links;

beforeAll(async () => {
  [a, b, c] = await Promise.all(["a", "b", "c"].map((name) => shop(name)));
  links = { ab: await linkThroughProxies(a, b), bc: await linkThroughProxies(b, c) };
  // Pairing shows each side the other's own port, so the first streams may have gone round the proxies.
  await b.stop();
  await b.start();
});
afterAll(() => Promise.all([...[a, b, c].map((host) => host?.destroy()), links?.ab.close(), links?.bc.close()]));

const linkIs = (host, peer, status) =>
  expect.poll(async () => (await linksOf(host.operator)).find(({ id }) => id === peer).status).toBe(status);

/** On a silent link a record may have arrived. On one that is down it is known not to have. */
const OUTAGES = {
  silent: async (link, host, peer) => {
    await linkIs(host, peer, "up");
    await link.blackHole();
  },
  down: async (link, host, peer) => {
    await link.cut();
    await linkIs(host, peer, "down");
  },
};

async function healAndExpectNothingOpen() {
  await Promise.all([links.ab.heal(), links.bc.heal()]);
  for (const host of [a, b, c, b, a]) await host.drained();
  for (const host of [a, b, c]) await expect.poll(() => host.json(["queue", "list", "-A"])).toEqual([]);
}

describe.each(Object.keys(OUTAGES))("while the link is %s, canceled work stays canceled", (outage) => {
  test("whether its handoff is refused or accepted, and whether a run or a person cancels it", async () => {
    const runs = [await a.ask(TWO), await a.ask(TWO)];
    const asked = [await a.take(), await a.take()];
    await OUTAGES[outage](links.ab, a, "b");
    const successors = [];
    for (const [index, seat] of [NOBODY, TWO].entries()) {
      await a.handOff(asked[index], `${seat}@b`);
      await cancelRun(a.operator, runs[index].id);
      await a.create(`${outage}-${index}`, TWO);
      successors.push(await a.handOff(`${outage}-${index}`, `${seat}@b`));
    }
    await Promise.all(successors.map(a.cancel));
    await healAndExpectNothingOpen();
    for (const id of successors) expect((await a.show(id)).state).toBe("canceled");
  });

  test("when the cancel arrives after the item was handed on to a third host", async () => {
    await linkIs(a, "b", "up");
    const ids = [`far-${outage}-refused`, `far-${outage}-accepted`];
    for (const id of ids) await a.create(id, `${TWO}@b`);
    await OUTAGES.down(links.ab, a, "b");
    await OUTAGES[outage](links.bc, b, "c");
    await b.handOff(ids[0], `${NOBODY}@c`);
    await b.handOff(ids[1], `${TWO}@c`);
    await Promise.all(ids.map(a.cancel));
    await links.ab.heal();
    await a.drained();
    await healAndExpectNothingOpen();
  });
});

test("`rig outbox cancel` takes back a handoff that never left, and a removed host leaves nothing canceled open", async () => {
  await linkIs(a, "b", "up");
  await a.create("there", `${TWO}@b`);
  await OUTAGES.down(links.ab, a, "b");
  await a.create("mine", TWO);
  await a.json(["outbox", "cancel", await a.handOff("mine", `${TWO}@b`)]);
  expect((await a.show("mine")).state).toBe("pending");

  await a.cancel("there");
  await a.json(["host", "rm", "b", "--force"]);
  expect((await a.show("there")).state).toBe("canceled");
  await a.link(b);
  await b.reaches("there", "canceled");
});
