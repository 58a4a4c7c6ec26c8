import { readdirSync } from "node:fs";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { leaveReply, openerOf, replyFolder } from "../../src/features/seats/runtimes/asking/replies.js";
import { alertsOn } from "../alerts/support.js";
import { send } from "../support/calls.js";
import { arrival, startLoggingHost, upStubs } from "../support/seats.js";

const SEAT = "dev-main@shop";
let host;
const mail = async () => (await alertsOn(host, { code: "mail" })).map(({ body }) => body).sort();
const taken = () => expect.poll(() => readdirSync(replyFolder(host.home))).toEqual([]);

/** Gives the prompt that the seat got. */
async function told(word, seat?) {
  await send(host.client({ seat }), SEAT, word);
  return arrival(host, SEAT, word);
}

beforeAll(async () => {
  host = await startLoggingHost();
  await upStubs(host, "shop", ["main"]);
  // This process stands in for the agent's hook.
  vi.stubEnv("OPENRIG_HOME", host.home).stubEnv("OPENRIG_SESSION_NAME", SEAT);
});
afterAll(() => {
  vi.unstubAllEnvs();
  return host?.destroy();
});

test("the end of a person's turn is their reply, once, also if it came while the node was down", async () => {
  const opener = openerOf(await told("first-word"), Date.now());
  await host.kill();
  for (const late of [0, 1]) leaveReply(opener, "while you were out", Date.now() + late);
  host.write(`${replyFolder(host.home).slice(host.folder.length + 1)}/0.json`, '{"id": 1');
  await host.start();
  await taken();
  expect(await mail()).toEqual(["while you were out"]);
  expect(await alertsOn(host)).toMatchObject([{ from: `${SEAT}@${host.id}` }]);
});

test("there is none if the agent wrote to them in that turn, or if a seat began it, whatever the text says", async () => {
  const opener = openerOf(await told("second-word"), Date.now());
  await send(host.client({ seat: SEAT }), "human@host", "by hand");
  leaveReply(opener, "an aside", Date.now());
  const fromSeat = await told("third-word", "dev-x@other");
  expect(openerOf(fromSeat, Date.now())).toBeUndefined();
  leaveReply(openerOf(fromSeat.replace("dev-x@other", "human@host"), Date.now()), "for no person", Date.now() + 1);
  await taken();
  expect(await mail()).toEqual(["by hand", "while you were out"]);
});
