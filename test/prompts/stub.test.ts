import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SeatRpc } from "../../src/api/services.js";
import { promptFolder, SOCKET_NAME } from "../../src/features/seats/runtimes/asking/protocol.js";
import { alertOn, answer, cleared } from "../alerts/support.js";
import { createItem, send, showItem } from "../support/calls.js";
import { arrival, as, received, startLoggingHost, upStubs } from "../support/seats.js";

let a;
let b;
let client;
const SCRIPTS = {
  asker: "ask deploy --to prod --using hunter2-hunter2",
  choosy: "question Which region? | eu | us",
  patient: "ask make clean\nshow",
};
const asking = (subject) => alertOn(b, { code: "seat.asking", subject });
const screen = async (seat) => (await client.call(SeatRpc.capture, { seat })).content;
const shows = (seat, text) => expect.poll(() => screen(seat)).toContain(text);

async function prompted(seat) {
  await send(client, seat, "go");
  return asking(seat);
}

beforeAll(async () => {
  [a, b] = await Promise.all([startLoggingHost(), startLoggingHost()]);
  await a.link(b);
  client = b.client();
  const env = (script) => ({ RIGMESH_STUB_SCRIPT: script, DEPLOY_TOKEN: "hunter2-hunter2" });
  const members = Object.entries(SCRIPTS).map(([id, script]) => ({ id, runtime: "stub", env: env(script) }));
  await upStubs(b, "ask", members);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("a permission prompt says what is asked, and takes one answer from an operator who may manage", async () => {
  const seat = "dev-asker@ask";
  const first = await prompted(seat);
  expect(first).toMatchObject({
    summary: `${seat} wants to use shell: deploy --to prod --using ***`,
    detail: `Tool: shell\nFolder: ${b.folder}\n\ndeploy --to prod --using ***`,
    choices: [{ id: "allow" }, { id: "always" }, { id: "deny" }],
  });
  const { item } = await createItem(client, { destination: seat, body: "Wait behind it.", nudge: false });
  expect((await showItem(client, item.qitemId)).progress.reason).toContain(`answer to the alert ${first.id}`);
  expect(await answer(a, first.id, "allow")).toBe("remote_denied");
  expect(await b.refusal(["answer", first.id, "allow"], as(seat))).toMatchObject({ error: "unauthorized" });
  expect(await b.refusal(["send", seat, "--raw", "y"], as(seat))).toMatchObject({ error: "answer_required" });
  await b.json(["host", "allow", a.id, "manage"]);
  await a.json(["answer", seat, "deny", "--text", "not on a Friday"]);
  await shows(seat, "(not on a Friday)");

  const second = await prompted(seat);
  expect(await answer(a, first.id, "allow")).toBe("alert_gone");
  b.tmux("send-keys", "-t", `=${seat}:`, "n");
  await cleared(b, { subject: seat });
  expect(await answer(a, second.id, "allow")).toBe("alert_gone");
  expect(await screen(seat)).not.toContain("Allowed");

  const { id } = await prompted(seat);
  const both = await Promise.all([answer(a, id, "always"), answer(b, id, "always")]);
  expect(both.filter((result) => result === "alert_gone")).toHaveLength(1);
  await send(client, seat, "again");
  await expect.poll(async () => (await screen(seat)).match(/Allowed/g)).toHaveLength(2);
});

test("a question takes an option or free text", async () => {
  const seat = "dev-choosy@ask";
  const { id, choices } = await prompted(seat);
  expect(choices.map(({ id, label }) => `${id} ${label}`)).toEqual(["1 eu", "2 us", "answer Answer"]);
  await answer(b, id, "2");
  await shows(seat, "Answered: us");
  await answer(b, (await prompted(seat)).id, "answer", "the moon");
  await shows(seat, "Answered: the moon");
});

test("an open prompt holds messages, takes no answer on its socket, and keeps its alert through kill -9", async () => {
  const seat = "dev-patient@ask";
  const before = await prompted(seat);
  expect(await send(client, seat, "behind-it")).toMatchObject({ status: "held" });
  for (const line of ['{"choice":"allow"}', "null", '{"id":"x","summary":"","detail":"","choices":[null]}']) {
    const socket = connect(join(promptFolder(b.home, seat), SOCKET_NAME)).resume();
    socket.write(`${line}\n`);
    await once(socket, "close");
  }
  await b.kill();
  await b.start();
  await b.json(["ps", "--nodes"]);
  expect(await asking(seat)).toEqual(before);
  expect(received(b, seat)).toHaveLength(1);
  await b.json(["answer", before.id, "allow"]);
  await shows(seat, "Allowed: make clean");
  await arrival(b, seat, "behind-it");
});
