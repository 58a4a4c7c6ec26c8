import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { InboxRpc } from "../../src/api/services.js";
import { alertOn, alertsOn, answer, cleared } from "../alerts/support.js";
import { readIfThere } from "../seats/support.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { as, upStubs } from "../support/seats.js";
import { addNotifier, ask, listNotifiers, Receiver, removeNotifier } from "./support.js";

const PATH = "/hooks/T0kenOfTheWebhook";
const MINUTE = 60_000;
let server;
let laptop;
let near;
let far;
let hook;
let offsetMs = 0;

const add = (settings) => addNotifier(near, "hook", { url: hook.origin + PATH, ...settings });
const status = async () => (await listNotifiers(near))[0];
const details = () => hook.bodies.map(({ detail }) => detail);
const waiting = (count) => expect.poll(async () => (await status()).waiting).toBe(count);

function advance(ms) {
  offsetMs += ms;
  server.shiftClock(offsetMs);
}

beforeAll(async () => {
  [server, laptop] = await Promise.all([
    Host.create(),
    Host.create({ env: { DEPLOY_TOKEN: "only-the-laptop-knows" } }),
  ]);
  server.shiftClock(0);
  await Promise.all([server.start(), laptop.start()]);
  await laptop.link(server);
  [near, far] = [server.client(), laptop.client()];
});
beforeEach(async () => {
  hook = await Receiver.start();
});
afterEach(async () => {
  for (const { name } of await listNotifiers(near)) await removeNotifier(near, name);
  hook.close();
  for (const client of [near, far]) await client.call(InboxRpc.dismiss, {});
  for (const host of [server, laptop]) for (const { id } of await alertsOn(host)) await answer(host, id, "decline");
});
afterAll(() => Promise.all([server?.destroy(), laptop?.destroy()]));

test("each host's alerts are posted once, as the inbox has them, also across restarts", async () => {
  await ask(near, "Open before the notifier");
  await server.json(["notify", "add", "hook", "--url", "-", "--after", "0s"], { input: `${hook.origin}${PATH}\r\n` });
  await expect.poll(details).toEqual(["Open before the notifier"]);
  const alert = await alertOn(laptop, { subject: await ask(far, "Which region?") });
  await expect.poll(() => hook.posts[1]).toMatchObject({ path: PATH, headers: { "idempotency-key": alert.id } });
  expect(hook.bodies[1]).toEqual(alert);

  await waiting(0);
  await server.kill();
  await ask(far, "While the server was down");
  await server.start();
  await expect.poll(details).toEqual(["Open before the notifier", "Which region?", "While the server was down"]);
});

test("--on chooses, an alert that clears within --after is not sent, and one whose host has gone to sleep is", async () => {
  await add({ after: "10m", on: ["item.*"] });
  await send(near, "human@host", "Not one of its codes");
  const quick = await alertOn(laptop, { subject: await ask(far, "Answered in time") });
  await ask(far, "Asked as the lid closed");
  await waiting(2);
  await answer(laptop, quick.id, "decline");
  await waiting(1);
  await laptop.stop();
  expect(hook.tries).toBe(0);
  advance(10 * MINUTE);
  await waiting(0);
  expect(details()).toEqual(["Asked as the lid closed"]);
  await laptop.start();
  await ask(far, "After waking");
  await waiting(1);
  expect(hook.tries).toBe(1);
});

test("a burst is one summary that holds every alert", async () => {
  await add({ after: "1m" });
  await Promise.all(Array.from({ length: 45 }, (_, index) => ask(index % 2 ? near : far, `Question ${index}`)));
  await waiting(45);
  advance(2 * MINUTE);
  await waiting(0);
  const open = [...(await alertsOn(server)), ...(await alertsOn(laptop))];
  expect(hook.bodies).toMatchObject([{ code: "summary", summary: "45 alerts need you: 45 item.question." }]);
  expect(hook.bodies[0].alerts.map(({ id }) => id).sort()).toEqual(open.map(({ id }) => id).sort());
});

test("a service that is down for an hour is tried seldom, and then gets all that is open in one request", async () => {
  let down = true;
  hook.refuse = ({ path }) => down && [503, { "retry-after": "900" }, `Cannot POST ${path}`];
  await add();
  const expected = [];
  for (let quarter = 1; quarter <= 4; quarter++) {
    const before = await status();
    expected.push(await ask(near, `Near ${quarter}`), await ask(far, `Far ${quarter}`));
    await waiting(2 * quarter);
    if (quarter > 1) advance(15 * MINUTE);
    await expect.poll(async () => (await status()).retryAt).not.toBe(before.retryAt);
    if (quarter === 2) await server.kill().then(() => server.start());
    expect(hook.tries).toBe(quarter);
  }
  expect((await status()).problem).toBe(`POST ${hook.origin} was answered with 503: Cannot POST ***`);
  down = false;
  advance(15 * MINUTE);
  await waiting(0);
  expect(hook.tries).toBe(5);
  expect(hook.bodies[0].alerts.map(({ subject }) => subject).sort()).toEqual(expected.sort());
  expect((await status()).problem).toBeUndefined();
});

test("a notifier that keeps failing raises an alert, which the others send, until it gets through", async () => {
  let down = true;
  hook.refuse = ({ path }) => down && path === PATH && [503, { "retry-after": "60" }];
  await add();
  await addNotifier(near, "spare", { url: `${hook.origin}/spare`, on: ["notifier.failed"] });
  await ask(near, "Unheard");
  const { id } = await alertOn(server, { code: "notifier.failed", subject: "hook" });
  await expect.poll(() => hook.posts).toMatchObject([{ path: "/spare", json: { id } }]);
  expect(hook.posts[0].text).not.toContain(hook.origin);
  expect(await answer(server, id, "retry")).toBe("http_failed");
  expect((await status()).waiting).toBe(1);
  down = false;
  await answer(server, id, "retry");
  await cleared(server, { code: "notifier.failed" });
  await expect.poll(details).toContain("Unheard");
});

test("a notifier that cannot hear its buttons says so itself, until it is removed", async () => {
  const ntfy = createServer((request, response) =>
    request.method === "GET"
      ? response.writeHead(429, { "retry-after": "60" }).end()
      : hook.server.emit("request", request, response),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void ntfy.close());
  await once(ntfy, "listening");
  await add({ url: `http://127.0.0.1:${ntfy.address().port}/topic`, format: "ntfy", answers: true });
  await expect.poll(() => hook.bodies).toMatchObject([{ message: expect.stringContaining("cannot hear answers") }]);
  await removeNotifier(near, "hook");
  expect(await alertsOn(server, { code: "notifier.failed" })).toEqual([]);
});

test("an alert that the service refuses holds up no other, and one that is too large is sent shorter", async () => {
  hook.refuse = ({ text }) => (text.includes("Poison") && [400]) || (text.length > 10_000 && [413]);
  await add();
  await ask(near, "Poison");
  await ask(near, "Long ".repeat(10_000));
  await expect.poll(details).toEqual([expect.stringMatching(/^Long .{900,1000}\(cut short\)$/)]);
});

test("secrets are masked, and nothing that can be read repeats the URL", async () => {
  await add({ url: `${hook.origin.replace("//", "//bot:pass-of-the-bot@")}${PATH}?sig=signature-in-the-query` });
  const cut = `${"x".repeat(184)} only-the-laptop-knows`;
  await ask(far, `${cut} ${hook.origin}${PATH} API_KEY=abcd1234efgh ghp_${"a1".repeat(18)}`);
  await expect.poll(details).toEqual([`${"x".repeat(184)} *** *** API_KEY=*** ***`]);
  expect(hook.posts[0].text).not.toContain("only-the");
  expect(hook.posts[0].headers.authorization).toBe(`Basic ${btoa("bot:pass-of-the-bot")}`);

  hook.refuse = ({ path }) => [404, {}, `No ${path}`];
  await ask(near, "This one fails");
  await expect.poll(async () => (await status()).problem).toContain("404");
  const outputs = await Promise.all([
    server.rig(["notify", "test", "hook"]),
    server.rig(["notify", "ls"]),
    server.rig(["daemon", "logs"]),
    laptop.rig(["events", "--host", server.id, "--json"]),
    laptop.rig(["notify", "ls", "--host", server.id]),
  ]);
  expect(outputs.map(({ code }) => code)).toEqual([1, 0, 0, 0, 1]);
  expect(outputs[3].stdout).toContain("notify.failed");
  expect(JSON.stringify(outputs)).not.toMatch(/T0ken|pass-of|signature-in/);
});

test("each notifier gets the alert in its own format", async () => {
  for (const format of ["slack", "discord"])
    await addNotifier(near, format, { url: `${hook.origin}/${format}`, format });
  await ask(far, "Ship it, <!channel>?");
  await expect
    .poll(() => hook.posts.toSorted((a, b) => a.path.localeCompare(b.path)))
    .toMatchObject([
      { path: "/discord?wait=true", json: { content: expect.stringContaining("\nShip it, <!channel>?\nrig answer") } },
      { path: "/slack", json: { text: expect.stringContaining("\nShip it, &lt;!channel&gt;?\nrig answer") } },
    ]);
});

test("a command gets the alert on stdin, in the folder and with the variables of `add`, until it succeeds", async () => {
  const exec = 'test -e ready || { echo "no $FILE" >&2; exit 3; }; cat >> "$FILE"';
  await server.json(["notify", "add", "script", "--exec", exec, "--after", "0s"], { env: { FILE: "got.jsonl" } });
  const alert = await alertOn(server, { subject: await ask(near, "$(touch ran) `touch ran`") });
  await expect.poll(status).toMatchObject({ target: "test …", problem: "The command exited with 3: no got.jsonl" });
  server.write("ready", "");
  await waiting(0);
  expect(JSON.parse(readFileSync(join(server.folder, "got.jsonl"), "utf8"))).toEqual(alert);
  await server.json(["notify", "test", "script"]);
  expect(readIfThere(join(server.folder, "got.jsonl"))).toContain("This is a test of the notifier script.");
});

test("bad settings are refused at `add`, without repeating the URL", async () => {
  const url = hook.origin + PATH;
  const bad = [
    ...[{}, { url, exec: "true" }, { exec: " " }, { exec: "true", format: "json" }, { url, format: "teams" }],
    ...[url.slice(7), `ftp${url.slice(4)}`, `${url} x`, `${url}#x`, "http://", "http:///x", ""].map((url) => ({ url })),
    ...[
      { url, answers: true },
      { url: hook.origin, format: "ntfy" },
      { url: `${url}.x`, format: "ntfy" },
    ],
    ...[
      { url, on: ["seat.askin"] },
      { url, after: "soon" },
      { url, after: "-1s" },
      { url, name: "a/b" },
    ],
  ];
  for (const settings of bad) {
    const error = await addNotifier(near, "bad", settings).catch((thrown) => thrown);
    expect(error.code, JSON.stringify(settings)).toBe("invalid_argument");
    expect(JSON.stringify(error)).not.toContain("T0ken");
  }
  expect(await listNotifiers(near)).toEqual([]);
  await add();
  await expect(add()).rejects.toMatchObject({ code: "notifier_name_taken" });
  await expect(removeNotifier(near, "other")).rejects.toMatchObject({ code: "notifier_not_found" });
  for (const args of [
    ["rm", "hook"],
    ["add", "mine", "--url", url],
  ])
    expect(await server.refusal(["notify", ...args], as("dev-main@shop"))).toMatchObject({ error: "unauthorized" });
});

test("a peer's operator needs `manage` to add one, and a seat may not even with its variables unset", async () => {
  const settings = { url: hook.origin, host: server.id };
  await expect(addNotifier(far, "hook", settings)).rejects.toMatchObject({ code: "remote_denied" });
  await server.json(["host", "allow", laptop.id, "manage"]);
  const attempt = `unset OPENRIG_SESSION_NAME OPENRIG_SEAT_TOKEN; rig notify add mine --exec true --host ${server.id} --json`;
  await upStubs(laptop, "shop", [{ id: "sly", command: ["sh", "-c", `${attempt} > said; cat`] }]);
  await expect.poll(() => readIfThere(join(laptop.folder, "said"))).toContain("unauthorized");
  await addNotifier(far, "hook", settings);
  await laptop.json(["notify", "test", "hook", "--host", server.id]);
  expect(hook.bodies).toMatchObject([{ code: "test", host: server.id }]);
});

test("without the home's key, a notifier says that it cannot send, and keeps what waits", async () => {
  await add();
  await server.kill();
  rmSync(join(server.home, "runs.key"));
  await server.start();
  await ask(near, "After a restore");
  await expect.poll(status).toMatchObject({ waiting: 1, problem: expect.stringContaining("runs.key") });
});
