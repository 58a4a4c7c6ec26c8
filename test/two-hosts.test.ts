import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { programPath } from "../src/base/programs.js";
import { DATABASES } from "./support/host.js";
import { arrival, as, received, startLoggingHost } from "./support/seats.js";

const ORCH = "orch-main@rig-a";
const DEV = "dev-main@rig-b";
const LEAD = "lead-main@shared";

const healthz = async (host) => (await fetch(`${host.url}/healthz`)).json();

/** Runs an envelope's last line in a shell, as printed but for its text. */
function reply(host, seat, envelope, text) {
  const line = envelope.split("\n").at(-1).replace("↩ Reply: ", "").replace("...", text);
  const script = `rig() { "${process.execPath}" "${programPath("rig")}" "$@"; }; ${line}`;
  return promisify(execFile)("sh", ["-c", script], { env: { ...host.env, ...as(seat).env } });
}

describe.each(DATABASES)("two hosts on the %s database", (database) => {
  let a;
  let b;

  beforeAll(async () => {
    [a, b] = await Promise.all([startLoggingHost({ database }), startLoggingHost({ database })]);
    const boot = async (host, files) => {
      for (const file of files) await host.json(["up", join(host.copyFixture("mesh"), file)]);
    };
    await Promise.all([boot(a, ["rig-a.yaml", "shared.yaml"]), boot(b, ["rig-b.yaml", "shared.yaml"])]);
  });
  afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

  test("ids come from /healthz, differ, and survive a restart", async () => {
    expect(await healthz(a)).toEqual({
      status: "ok",
      pid: a.pid,
      semver: expect.stringMatching(/^\d+\.\d+\.\d+/),
      selfHostId: expect.stringMatching(/^host-[0-9a-f]{8}$/),
      selfHostIdSource: "generated",
    });
    const [idA, idB] = [(await healthz(a)).selfHostId, (await healthz(b)).selfHostId];
    expect(idA).not.toBe(idB);
    await a.stop();
    await a.json(["daemon", "start"], { env: { OPENRIG_HOST_NAME: "too-late" } });
    expect((await healthz(a)).selfHostId).toBe(idA);
    expect((await a.rig(["host", "id"])).stdout).toBe(`${idA}\n`);
  });

  test("one add links both ways, and it can be repeated from the other side", async () => {
    expect(await a.link(b)).toMatchObject({ id: b.id, status: "up", alreadyLinked: false });
    expect(await b.json(["host", "ls"])).toMatchObject([{ id: a.id, status: "up", backlog: 0 }]);
    expect(await b.link(a)).toMatchObject({ id: a.id, status: "up", alreadyLinked: true });
    expect(await a.json(["host", "ls"])).toMatchObject([
      { id: b.id, url: b.url, rttMs: expect.any(Number), lastSeen: expect.any(String) },
    ]);
  });

  test("the culture file is in AGENTS.md", () => {
    const folder = b.copyFixture("mesh");
    expect(readFileSync(join(folder, "AGENTS.md"), "utf8")).toContain(
      readFileSync(join(folder, "culture.md"), "utf8").trim(),
    );
  });

  test("a send is signed with its origin, its reply line leads back, and it makes no item", async () => {
    const sent = await a.json(["send", DEV, "ping", "--host", b.id], as(ORCH));
    expect(sent).toEqual({ ok: true, id: expect.any(String), sessionName: DEV, host: b.id, status: "delivered" });
    const envelope = await arrival(b, DEV, "ping");
    expect(envelope.replace(/\d\d-\d\d \d\d:\d\dZ/, "TIME")).toBe(
      `From: ${ORCH}@${a.id}\nTo: ${DEV}\nSent: TIME · msg ${sent.id.slice(0, 8)}\n---\nping\n---\n↩ Reply: rig send ${ORCH}@${a.id} "..."`,
    );
    expect((await a.rig(["capture", `${DEV}@${b.id}`])).stdout).toContain(`From: ${ORCH}@${a.id}`);
    await reply(b, DEV, envelope, "pong");
    expect(await arrival(a, ORCH, "pong")).toContain(`From: ${DEV}@${b.id}\n`);
    for (const host of [a, b]) expect(await host.json(["queue", "list", "-A", "-a"])).toEqual([]);
  });

  test("a forwarded item is one row on its host, with the triple and the origin's tag", async () => {
    const create = [
      "queue",
      "create",
      "--source",
      ORCH,
      "--destination",
      DEV,
      "--host",
      b.id,
      "--summary",
      "Login",
      "--body",
      "Fix it",
    ];
    const { qitemId } = await a.json(create);
    expect(await b.json(["queue", "list", "-A", "-a"])).toMatchObject([
      {
        qitemId,
        sourceSession: `${ORCH}@${a.id}`,
        destinationSession: DEV,
        state: "pending",
        tags: ["cross-host", `from-host:${a.id}`],
      },
    ]);
    const nudge = await arrival(b, DEV, `Queue handoff: ${qitemId} - check your queue. Summary: Login\n`);
    expect(nudge).toContain(`From: ${ORCH}@${a.id}\n`);
  });

  test("a broadcast carries the same triple", async () => {
    expect(await a.json(["broadcast", "freeze", "--rig", "rig-b", "--host", b.id], as(ORCH))).toMatchObject({
      total: 1,
      sent: 1,
      failed: 0,
      results: [{ sessionName: DEV, status: "delivered" }],
    });
    expect(await arrival(b, DEV, "freeze")).toContain(`From: ${ORCH}@${a.id}\nTo: broadcast to rig-b (1 seat)\n`);
  });

  test("a reply reaches the origin's seat and not its namesake; a bare name stays local", async () => {
    const hash = (host) =>
      createHash("sha256")
        .update(readFileSync(join(host.copyFixture("mesh"), "shared.yaml")))
        .digest("hex");
    expect(hash(a)).toBe(hash(b));
    await a.json(["send", DEV, "which of us", "--host", b.id], as(LEAD));
    await reply(b, DEV, await arrival(b, DEV, "which of us"), "the asker");
    await arrival(a, LEAD, "the asker");

    const bare = await b.rig(["send", LEAD, "my neighbour"], as(DEV));
    expect(bare.stderr).toContain(`${LEAD}@${a.id}`);
    await arrival(b, LEAD, "my neighbour");
    expect([received(a, LEAD).length, received(b, LEAD).length]).toEqual([1, 1]);
  });

  test("a send starts its own stopped node, with the settings it last had, and is still signed", async () => {
    await a.stop();
    const env = {
      ...as(ORCH).env,
      OPENRIG_PORT: undefined,
      OPENRIG_DATABASE_URL: undefined,
      OPENRIG_AUTH_BEARER_TOKEN: undefined,
    };
    expect(await a.json(["send", DEV, "cold start", "--host", b.id], { env })).toMatchObject({ ok: true });
    expect(await arrival(b, DEV, "cold start")).toContain(`From: ${ORCH}@${a.id}\n`);
    expect(await a.json(["daemon", "status"])).toMatchObject({ url: a.url, pairingOpen: true });
  });

  test("a send to a stopped host is queued, and arrives once when it returns", async () => {
    await b.stop();
    const sent = await a.json(["send", DEV, "while away", "--host", b.id], as(ORCH));
    expect(sent).toMatchObject({ ok: true, status: "queued" });
    expect(await a.json(["outbox"])).toMatchObject([
      { id: sent.id, status: "queued", reason: expect.stringContaining("is down") },
    ]);
    await b.start();
    await expect.poll(() => a.json(["outbox"])).toEqual([]);
    await arrival(b, DEV, "while away");
  });
});
