import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { EventRpc, SeatRpc } from "../../src/api/services.js";
import { alertOn, alertsOn, answer, cleared } from "../alerts/support.js";
import { send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { freePort } from "../support/ports.js";
import { upStubs } from "../support/seats.js";
import { addNotifier, ask, listNotifiers } from "./support.js";

const missing = spawnSync("ntfy", ["serve", "--help"]).status !== 0;
if (missing && process.env.REQUIRE_NTFY) throw new Error("REQUIRE_NTFY is set, but the ntfy server was not found.");
if (missing) console.warn("No ntfy server here: the tests of its notifications and buttons are skipped.");

describe.skipIf(missing)("a real ntfy server that needs a password", () => {
  const SEAT = "dev-short@ask";
  const headers = { authorization: `Basic ${btoa("owner:owners-password")}` };
  let server;
  let laptop;
  let near;
  let far;
  let ntfy;
  let origin;
  let env;

  async function startNtfy() {
    ntfy = spawn("ntfy", ["serve"], { env, stdio: "ignore" });
    await vi.waitFor(() => fetch(`${origin}/v1/health`), { timeout: 30_000 });
  }

  async function stopNtfy() {
    if (ntfy?.kill("SIGKILL")) await once(ntfy, "exit");
  }

  async function messages() {
    const lines = await (await fetch(`${origin}/phone/json?poll=1`, { headers })).text();
    return lines.split("\n").filter(Boolean).map(JSON.parse);
  }

  async function notification(...texts) {
    const find = async () => (await messages()).find(({ message }) => texts.every((text) => message.includes(text)));
    await expect.poll(find).toBeDefined();
    return find();
  }

  async function prompt(seat) {
    await send(far, seat, "go");
    const alert = await alertOn(laptop, { code: "seat.asking", subject: seat });
    return { alert, ...(await notification(alert.id)) };
  }

  /** What the phone does. */
  async function tap({ url, body }) {
    expect((await fetch(url, { method: "POST", body })).status).toBe(200);
  }

  const events = async (kind) =>
    (await near.call(EventRpc.read, { after: 0, kinds: [kind] })).events.map(({ dataJson }) => JSON.parse(dataJson));
  const screen = async () => (await far.call(SeatRpc.capture, { seat: SEAT })).content;
  const ntfyCommand = (...args) => expect(spawnSync("ntfy", args, { env }).status).toBe(0);

  beforeAll(async () => {
    [server, laptop] = await Promise.all([Host.start(), Host.start()]);
    [near, far] = [server.client(), laptop.client()];
    origin = `http://127.0.0.1:${await freePort()}`;
    const settings = {
      "listen-http": origin.slice("http://".length),
      "cache-file": `${server.folder}/cache.db`,
      "auth-file": `${server.folder}/auth.db`,
      "auth-default-access": "deny-all",
      "visitor-request-limit-exempt-hosts": "127.0.0.1",
    };
    const config = server.write("server.yml", JSON.stringify(settings));
    env = { PATH: process.env.PATH, NTFY_CONFIG_FILE: config, NTFY_PASSWORD: "owners-password" };
    const stub = (id, script) => ({ id, runtime: "stub", env: { RIGMESH_STUB_SCRIPT: script } });
    const members = [stub("short", "ask make clean"), stub("long", `ask echo ${"ü".repeat(3000)}`)];
    await Promise.all([startNtfy(), laptop.link(server), upStubs(laptop, "ask", members)]);
    ntfyCommand("user", "add", "--role=admin", "owner");
    const url = `${origin.replace("//", "//owner:owners-password@")}/phone`;
    await addNotifier(near, "phone", {
      url,
      format: "ntfy",
      answers: true,
      on: ["seat.asking", "item.question", "host.down"],
    });
  });
  afterAll(() => stopNtfy().then(() => Promise.all([server?.destroy(), laptop?.destroy()])));

  test("`test` sends, and says so if buttons could not post", async () => {
    expect((await server.refusal(["notify", "test", "phone"])).hint).toContain("ntfy access everyone");
    await notification("This is a test");
    ntfyCommand("access", "everyone", "phone-answers", "write-only");
    await server.json(["notify", "test", "phone"]);
  });

  test("a host that may not be managed gets no buttons", async () => {
    const { alert, title, message, priority, actions } = await prompt(SEAT);
    expect({ title, priority, actions }).toEqual({ title: `seat.asking ${SEAT} on ${laptop.id}`, priority: 4 });
    expect(message).toContain("make clean");
    await answer(laptop, alert.id, "deny");
    await cleared(laptop);
    await laptop.json(["host", "allow", server.id, "manage"]);
  });

  test("a tap answers; a forged or stale one does not", async () => {
    const first = await prompt(SEAT);
    const [allow, , deny] = first.actions;
    expect(JSON.stringify(first)).not.toContain("owners-password");
    await tap({ ...deny, body: deny.body.replace("deny", "allow") });
    await tap({ ...deny, body: `${laptop.id} ${first.alert.id} allow` });
    await tap(deny);
    await cleared(laptop);

    const second = await prompt(SEAT);
    await tap({ ...allow, body: allow.body.replace(first.alert.id, second.alert.id) });
    await tap(allow);
    await notification(first.alert.id, "did nothing");
    expect(await alertsOn(laptop)).toMatchObject([{ id: second.alert.id }]);
    expect(await screen()).not.toContain("Allowed");
    await tap(second.actions[0]);
    await expect.poll(screen).toContain("Allowed");
    await expect.poll(() => events("notify.answered")).toMatchObject([{ choice: "deny" }, { choice: "allow" }]);
  });

  test("a command that is too long to show whole can only be denied", async () => {
    const { actions, attachment } = await prompt("dev-long@ask");
    expect({ actions, attachment }).toMatchObject({ actions: [{ label: "Deny" }], attachment: undefined });
    await tap(actions[0]);
    await cleared(laptop);
  });

  test("a tap waits for the node and for the alert's host, and a button works once though its alert stays", async () => {
    const { id } = await alertOn(laptop, { subject: await ask(far, "Which region?") });
    const { actions } = await notification(id);
    expect(actions).toMatchObject([{ label: "Decline" }]);
    await Promise.all([server.kill(), laptop.stop()]);
    await tap(actions[0]);
    await server.start();

    await send(near, SEAT, "waits for the laptop", { host: laptop.id, waitMs: 0 });
    const down = await alertOn(server, { code: "host.down" });
    const [retry] = (await notification(down.id)).actions;
    await tap(retry);
    await notification(down.id, "is still down");
    await tap(retry);
    await notification(down.id, "That button was used before.");

    await laptop.start();
    await cleared(laptop, { id });
  });

  test("the node listens again after ntfy restarts, and a tap needs `manage` still", async () => {
    const { id } = await alertOn(laptop, { subject: await ask(far, "Another?") });
    const { actions } = await notification(id);
    await laptop.json(["host", "allow", server.id, "basic"]);
    await stopNtfy();
    await expect.poll(async () => (await listNotifiers(near))[0].problem).toContain("cannot hear answers");
    await startNtfy();
    await tap(actions[0]);
    await notification(id, "does not let");
    expect(await alertsOn(laptop, { id })).toHaveLength(1);
  });
});
