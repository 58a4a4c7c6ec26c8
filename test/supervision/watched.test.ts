import { afterAll, beforeAll, expect, test } from "vitest";
import { alertsOn, answer } from "../alerts/support.js";
import { readIfThere, rigFile, running } from "../seats/support.js";
import { changeItem, createItem, handOffItem, listItems, nextItems } from "../support/calls.js";
import { inside, startLoggingHost, upStubs } from "../support/seats.js";
import { agent, alertOn, arrival, bodies, cleared, clientOf, give, itemOn, reaches, seatOn, until } from "./support.js";

let a;
let b;

beforeAll(async () => {
  const env = { OPENRIG_LOOP_CHAIN_LENGTH: "3" };
  [a, b] = await Promise.all([startLoggingHost({ env }), startLoggingHost({ env })]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("every open item is being worked on, waits for something named, or is in an alert, through kills of the node", async () => {
  const quick = { idle_after: "1s" };
  const expected = {
    works: [["claim work"], {}, "working", /has it/, 1],
    forgets: [["forget", "show"], quick, "stuck", /reminder did not help/, 2],
    ignores: [["show"], quick, "stuck", /reminder did not help/, 2],
    rests: [["forget"], {}, "waiting", /idle, and has yet to be reminded/, 1],
    hangs: [["claim stall"], { silent_after: "2s" }, "stuck", /no progress/, 1],
    fails: [["claim error", "error"], quick, "stuck", /keeps failing/, 4],
    limited: [["claim limit 3600000"], quick, "waiting", /usage limit/, 1],
    out: [["claim signed-out"], quick, "stuck", /signed out/, 1],
    quits: [["claim exit 0"], { restart: "on-failure" }, "stuck", /status 0/, 1],
  };
  const ids = Object.keys(expected);
  await upStubs(
    a,
    "night",
    ids.map((id) => agent(id, expected[id][0], expected[id][1])),
  );
  const items = [];
  for (const id of ids) items.push(await give(a, `dev-${id}@night`));
  await until(async () => {
    const { entries } = await listItems(clientOf(a), { states: ["in-progress"] });
    expect(entries).toHaveLength(ids.length - 1);
  });

  const check = async () => {
    const alerts = await alertsOn(a);
    for (const [index, id] of ids.entries()) {
      const [, , state, reason, prompts] = expected[id];
      const { progress } = await itemOn(a, items[index]);
      expect(progress, id).toMatchObject({ state, reason: expect.stringMatching(reason), since: expect.any(String) });
      expect(
        alerts.some((alert) => progress.reason.includes(alert.id)),
        id,
      ).toBe(state === "stuck");
      expect(bodies(a, `dev-${id}@night`), id).toHaveLength(prompts);
    }
    return alerts.map(({ id }) => id);
  };
  // The first kill comes in the middle of the retries and reminders, and the second after them.
  await a.kill();
  await a.start();
  const raised = await until(check);
  await a.kill();
  await a.start();
  expect(await until(check)).toEqual(raised);

  const { item } = await createItem(clientOf(b), { destination: "dev-limited@night", host: a.id, body: "More." });
  const limit = { reason: "dev-limited@night is at its usage limit", until: expect.any(String) };
  await until(async () => expect((await itemOn(b, item.qitemId)).progress).toMatchObject(limit));
  const metrics = await (await fetch(`${a.url}/metrics`)).text();
  expect(metrics).toContain('rig_seats{state="limited"} 1');
  expect(metrics).toContain('rig_alerts{code="item.stuck"} 2');
  await a.json(["down", "night", "--delete"]);
  expect(new Set((await alertsOn(a)).map(({ code }) => code))).toEqual(new Set(["item.orphaned"]));
});

test("when tmux dies after the node's restart, seats and workers come back with their variables, and nothing old is left", async () => {
  const secret = 'a "b" $c `d` \\e\nf=é';
  const script = 'printf "%s|" "$KEY" >> keys; nohup sleep 600 >/dev/null 2>&1 & echo $! >> children; cat';
  const members = [
    { id: "c", command: ["sh", "-c", script], supervise: { restart: "on-failure" } },
    { id: "w", runtime: "worker", command: ["cat"] },
  ];
  await b.json(["up", b.write("back.yaml", rigFile("back", members))], { env: { KEY: secret } });
  const child = await until(() => Number(readIfThere(`${b.folder}/children`).match(/^\d+\n/)[0]));
  const { pid } = await seatOn(b, "dev-w@back");
  await b.kill();
  await b.start();
  await seatOn(b, "dev-w@back");
  process.kill(Number(b.tmux("display-message", "-p", "#{pid}")), "SIGKILL");
  await until(() => expect(readIfThere(`${b.folder}/keys`)).toBe(`${secret}|${secret}|`));
  expect(running(child)).toBe(false);
  await until(async () => expect([undefined, pid]).not.toContain((await seatOn(b, "dev-w@back")).pid));
  await b.json(["down", "back"]);
});

test("whoever first asked gets the result of work that was handed off, across hosts", async () => {
  await Promise.all([upStubs(a, "ask", ["first", "middle"]), upStubs(b, "ask", ["last"])]);
  const { item } = await createItem(a.client({ seat: "dev-first@ask" }), {
    destination: "dev-middle@ask",
    body: "Sum it.",
  });
  const to = `dev-last@ask@${b.id}`;
  const { created } = await handOffItem(a.client({ seat: "dev-middle@ask" }), item.qitemId, { to });
  await reaches(b, created.qitemId, "pending");
  await changeItem(b.client({ seat: "dev-last@ask" }), created.qitemId, {
    verb: "done",
    resultJson: "42",
    note: "Easy.",
  });
  expect(await arrival(a, "dev-first@ask", "Result: 42")).toMatch(/which was handed off, is done.*Easy/);
  expect((await itemOn(a, item.qitemId)).result).toBe(42);
});

test.each(["hand off", "create"])(
  "agents that %s items to and fro across hosts are held until released",
  async (how) => {
    const seat = `dev-x@${how.slice(0, 4)}`;
    const hosts = [a, b];
    const clients = await Promise.all(hosts.map(async (host) => host.client(await inside(host, seat))));
    let id = await give(a, seat);
    const pass = async (turn) => {
      const [client, other] = [clients[turn % 2], hosts[(turn + 1) % 2]];
      expect(await nextItems(client, { waitMs: 20_000 })).toMatchObject([{ qitemId: id }]);
      if (how === "hand off") return (await handOffItem(client, id, { to: `${seat}@${other.id}` })).created.qitemId;
      await changeItem(client, id, { verb: "done" });
      return (await createItem(client, { destination: seat, host: other.id, body: "Your turn." })).item.qitemId;
    };
    for (let turn = 0; turn < 4; turn++) id = await pass(turn);
    const alert = await alertOn(a, { code: "guard.tripped", subject: id });
    expect(await nextItems(clients[0])).toEqual([]);
    await answer(a, alert.id, "release");
    await cleared(a, { subject: id });
    id = await pass(4);
    await reaches(b, id, "pending");
  },
);
