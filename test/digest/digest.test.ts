import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { digest } from "../../src/api/verbs/digest.js";
import { onDatabaseOf } from "../store/support.js";
import { changeItem, createItem, send } from "../support/calls.js";
import { Host } from "../support/host.js";
import { upStubs } from "../support/seats.js";

const SEAT = "dev-main@shop";
const HOUR = 3_600_000;

async function close(from, on, body, change) {
  const { qitemId } = (await createItem(from, { destination: SEAT, host: on.id, body })).item;
  const owner = on.client({ seat: SEAT });
  await changeItem(owner, qitemId, { verb: "claim" });
  await changeItem(owner, qitemId, change);
  return qitemId;
}

describe("a night on two hosts", () => {
  let server;
  let laptop;
  let client;

  beforeAll(async () => {
    [server, laptop] = await Promise.all([Host.start(), Host.start()]);
    client = laptop.client();
    await laptop.link(server);
  });
  afterAll(() => Promise.all([server?.destroy(), laptop?.destroy()]));

  test("with nothing to report, it says so", async () => {
    const { stdout } = await laptop.rig(["digest"]);
    expect(stdout).toMatch(
      /Finished: nothing\s+Failed: nothing\s+Done by the node: nothing\s+Cost: no model was used\s+Needs you: nothing/,
    );
    expect(await laptop.refusal(["digest", "--since", "yesterday"])).toMatchObject({ error: "invalid_argument" });
  });

  test("it has what finished, failed, was restarted, was spent and needs a person, each once", async () => {
    const crashesOnce = ["sh", "-c", "until [ -e go ]; do sleep 0.1; done; mkdir crashed && exit 7; exec cat"];
    const spender = { id: "dear", runtime: "stub", env: { RIGMESH_STUB_SCRIPT: "spend 1000000 0" } };
    await upStubs(server, "shop", [
      spender,
      "main",
      { id: "shaky", command: crashesOnce, supervise: { restart: "on-failure" } },
    ]);
    // A crash that `rig up` saw would fail it.
    server.write("go", "");
    await send(client, "dev-dear@shop", "go", { host: server.id });
    await expect.poll(async () => (await digest.perform(client, {})).usage.total.inputTokens).toBe(1_000_000);
    const done = await close(client, server, "Fix the \u001b[2Jlogin", { verb: "done", note: "It was the cookie." });
    const failed = await close(client, server, "Port it", { verb: "update", state: "failed", note: "No compiler." });
    for (const command of ["true", "false"]) {
      const steps = [{ name: "only", action: "shell_exec", config: { command } }];
      await laptop.rig(["run", laptop.write(`is-${command}.yaml`, JSON.stringify({ steps }))]);
    }
    await expect.poll(async () => (await digest.perform(client, {})).automatic.counts).toEqual({ restart: 1 });

    const page = await laptop.json(["digest"]);
    expect(page).toMatchObject({
      hosts: [laptop.id, server.id],
      gaps: [],
      finished: { counts: { item: 1, run: 1 }, lines: [{ text: "is-true" }, { host: server.id, subject: done }] },
      failed: { counts: { item: 1, run: 1, "seat exit": 1 } },
      automatic: { lines: [{ subject: "dev-shaky@shop", text: expect.stringContaining("7") }] },
    });
    expect(page.failed.lines).toContainEqual(
      expect.objectContaining({ subject: failed, text: `${SEAT}: Port it (No compiler.)` }),
    );
    expect(page.needsYou.alerts.map(({ code }) => code)).toContain("run.failed");
    expect(page.needsYou.count).toBe((await laptop.json(["inbox"])).length);
    const { stdout } = await laptop.rig(["digest"]);
    expect(stdout).toMatch(/Cost: \$[1-9]\.\d\d, an estimate at list prices \(shop@/);
    expect(stdout).toContain("Fix the ␛[2Jlogin (It was the cookie.)");
  });

  test("a host that is away is a gap, and what is older than --since is left out", async () => {
    await server.stop();
    const { code, stdout } = await laptop.rig(["digest"]);
    expect([code, stdout]).toEqual([3, expect.stringContaining(`Gap: nothing from ${server.id}, last seen`)]);
    expect(await digest.perform(client, {})).toMatchObject({ hosts: [laptop.id], gaps: [{ host: server.id }] });

    server.shiftClock(13 * HOUR);
    await server.start();
    const counts = async (since) => {
      const { finished, failed, automatic } = await server.json(["digest", "--host", server.id, "--since", since]);
      return [finished.counts.item, failed.counts.item, automatic.counts.restart];
    };
    expect([await counts("12h"), await counts("14h")]).toEqual([
      [undefined, undefined, undefined],
      [1, 1, 1],
    ]);
  });
});

test("counts from tallies are exact wherever the window begins", async () => {
  const host = await Host.start();
  try {
    await upStubs(host, "shop", ["main"]);
    const model = await close(host.client(), host, "Work", { verb: "done" });
    await host.stop();
    // Thirty items close together in each of the 200 hours before, and every thousandth fails.
    await onDatabaseOf(host, (sql) =>
      sql.unsafe(`insert into rigmesh.items select (jsonb_populate_record(model, jsonb_build_object('id', 'copy-' || n,
          'closed_at', closed_at - (n / 30) * ${HOUR}::bigint - ${HOUR / 2},
          'state', case when n % 1000 = 0 then 'failed' else 'done' end))).*
        from rigmesh.items model, generate_series(0, 5999) n where id = '${model}'`),
    );
    await host.start();
    for (const hours of [1, 9, 10, 77, 167, 199, 300]) {
      const { finished, failed } = await digest.perform(host.client(), { since: `${hours}h` });
      const copies = 30 * Math.min(hours, 200);
      const failures = Math.ceil(copies / 1000);
      expect([finished.counts.item, failed.counts.item]).toEqual([1 + copies - failures, failures]);
      expect(failed.lines.map(({ subject }) => subject)).toEqual(
        Array.from({ length: failures }, (_, n) => `copy-${n * 1000}`),
      );
      expect([finished.lines.length, finished.lines[0].subject]).toEqual([10, model]);
    }
    await host.stop();
    const [{ count }] = await onDatabaseOf(host, (sql) => sql`select count(*)::int from rigmesh.item_tallies`);
    expect(count).toBeGreaterThan(19);
  } finally {
    await host.destroy();
  }
});
