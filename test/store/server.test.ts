import { spawn, spawnSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { describeFailure } from "../../src/platform/store/failures.js";
import { serverBackend } from "../../src/platform/store/session.js";
import { Store } from "../../src/platform/store/store.js";
import { events } from "../../src/platform/store/tables.js";
import { FaultyProxy } from "../faults/proxy.js";
import { newHost } from "../faults/support.js";
import { freePort } from "../support/ports.js";
import { createDatabase, unprivileged } from "../support/postgres.js";
import { log, openStore } from "./support.js";

const SERVER = process.env.RIG_TEST_POSTGRES;
const PGBOUNCER = ["pgbouncer", "/usr/sbin/pgbouncer"].find((path) => spawnSync(path, ["--version"]).status === 0);
if (!PGBOUNCER) console.warn("PgBouncer is not installed: the tests behind it are skipped.");

const changed = (url, parts) => Object.assign(new URL(url), parts).href;

async function administer(url, statements) {
  const sql = postgres(url, { max: 1 });
  await sql.unsafe(statements).finally(() => sql.end());
}

describe.runIf(SERVER)("on a server", () => {
  test("each refusal has its own hint", async () => {
    const url = await createDatabase(SERVER);
    const name = new URL(url).pathname.slice(1);
    await administer(
      url,
      `create role ${name}_guest login;
       create role ${name}_crowded login connection limit 0;
       create role ${name}_reader login superuser;
       alter role ${name}_reader set default_transaction_read_only = on`,
    );
    const hints = [
      [{ search: "sslmode=require" }, "sslmode"],
      [{ username: "nobody_known" }, "password"],
      [{ pathname: "/absent" }, "createdb"],
      [{ username: `${name}_guest` }, "owner"],
      [{ username: `${name}_crowded` }, "max_connections"],
      [{ username: `${name}_reader` }, "primary"],
      [{ port: await freePort() }, "running"],
    ];
    for (const [parts, hint] of hints) {
      await expect(openStore(changed(url, parts))).rejects.toMatchObject({
        code: "database_unavailable",
        hint: expect.stringContaining(hint),
      });
    }
  });

  test("reads and writes fail while the server is silent, and work again when it is not", async () => {
    const url = await createDatabase(SERVER);
    const proxy = await FaultyProxy.to(Number(new URL(url).port));
    const store = await Store.open(serverBackend(changed(url, { port: proxy.port }), 1), log);
    onTestFinished(() => store.close().then(() => proxy.close()));
    const write = () => store.write((tx) => tx.emit("test.wrote", "once"));
    await store.db.$count(events);
    proxy.blackHole();
    await Promise.all([
      expect(write()).rejects.toMatchObject({
        code: "database_unavailable",
        message: expect.stringContaining("does not answer"),
      }),
      expect(store.db.$count(events)).rejects.toMatchObject({ cause: { code: "QUERY_TIMEOUT" } }),
    ]);
    proxy.heal();
    await expect.poll(() => write().then(() => store.available)).toBe(true);
  });
});

test.each([
  ["58030", 'could not read from file "pg_xact/0000": Input/output error', "dmesg"],
  ["XX001", 'could not open file "global/pg_control": Permission denied', "chown"],
  ["53100", "could not extend file", "Free some space"],
  ["DEPTH_ZERO_SELF_SIGNED_CERT", "self-signed certificate", "NODE_EXTRA_CA_CERTS"],
  ["28000", 'no pg_hba.conf entry for host "::1", user "rig", database "rig", no encryption', "sslmode"],
])("the failure %s (%s) points to %s", (code, text, hint) => {
  expect(describeFailure(code, text).hint).toContain(hint);
});

describe.runIf(SERVER && PGBOUNCER).each([0, 1])("behind PgBouncer with server_round_robin = %i", (roundRobin) => {
  let bouncer;
  let folder;
  let pooled;

  beforeAll(async () => {
    const { port, pathname } = new URL(await createDatabase(SERVER));
    const listenPort = await freePort();
    folder = mkdtempSync(join(tmpdir(), "rig-bouncer-"));
    chmodSync(folder, 0o755);
    const target = `host=127.0.0.1 port=${port} user=rig dbname=${pathname.slice(1)}`;
    const lines = [
      "[databases]",
      ...["session", "transaction", "statement"].map((mode) => `${mode} = ${target} pool_mode=${mode}`),
      "[pgbouncer]",
      "listen_addr = 127.0.0.1",
      `listen_port = ${listenPort}`,
      "unix_socket_dir =",
      "auth_type = any",
      `server_round_robin = ${roundRobin}`,
    ];
    writeFileSync(join(folder, "pgbouncer.ini"), `${lines.join("\n")}\n`);
    bouncer = spawn(PGBOUNCER, [join(folder, "pgbouncer.ini")], { ...unprivileged(), stdio: "ignore" });
    pooled = (mode) => `postgres://rig@127.0.0.1:${listenPort}/${mode}`;
    for (let up = false; !up; )
      up = await administer(pooled("session"), "select").then(
        () => true,
        () => bouncer.exitCode !== null,
      );
  });
  afterAll(() => {
    bouncer.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  });

  test.each(["transaction", "statement"])(
    "%s mode is refused by name, with a cold pool and a warm one",
    async (mode) => {
      await expect(openStore(pooled(mode))).rejects.toThrow("transaction or statement mode");
      await Promise.all([1, 2, 3].map(() => administer(pooled(mode), "select pg_sleep(0.1)")));
      await expect(openStore(pooled(mode))).rejects.toThrow("transaction or statement mode");
    },
  );

  test.runIf(roundRobin === 0)("session mode works, and keeps a second node out", async () => {
    const host = await (await newHost({ database: pooled("session") })).start();
    await host.json(["queue", "create", "--destination", "human@host", "--body", "pooled"]);
    expect(await host.json(["queue", "list"])).toMatchObject([{ body: "pooled" }]);
    expect((await host.json(["backup", "host.gz"])).rows).toBeGreaterThan(2);
    await expect(openStore(pooled("session"))).rejects.toMatchObject({ code: "database_in_use" });
  });
});
