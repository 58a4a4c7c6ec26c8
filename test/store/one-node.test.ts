import { describe, expect, test } from "vitest";
import { launch } from "../../src/clients/core/start-node.js";
import { tablesOf } from "../faults/observe.js";
import { newHost, numbered } from "../faults/support.js";
import { DATABASES } from "../support/host.js";
import { freePort } from "../support/ports.js";
import { onDatabaseOf } from "./support.js";

const create = (body) => ["queue", "create", "--destination", "human@host", "--body", body];

describe.each(DATABASES)("on the %s database", (database) => {
  test("a second node on one home is refused, also while the first is frozen", async () => {
    const host = await (await newHost({ database })).start();
    const env = { ...host.env, OPENRIG_PORT: String(await freePort()) };
    const second = () => launch(host.home, env, ["serve"]);
    await expect(second()).rejects.toMatchObject({ code: "node_already_running", fields: { pid: host.pid } });
    process.kill(host.pid, "SIGSTOP");
    await expect(second()).rejects.toMatchObject({ code: "node_already_running" });
    process.kill(host.pid, "SIGCONT");
    expect(await host.json(create("still here"))).toMatchObject({ state: "pending" });
  });

  test("ten commands that start the node at once all use the same one", async () => {
    const host = await newHost({ database: database === "embedded" ? "fresh" : database });
    const items = await Promise.all(numbered(10).map((body) => host.json(create(body))));
    expect(new Set(items.map((item) => item.sourceSession)).size).toBe(1);
    expect((await tablesOf(host)).items).toHaveLength(10);
    const { stdout } = await host.rig(["daemon", "logs"]);
    expect(stdout.match(/the node is serving/g)).toHaveLength(1);
  });

  test("a schema from a newer version is refused", async () => {
    const host = await newHost({ database });
    await onDatabaseOf(host, (sql) => sql`insert into rigmesh.migrations values (9999, now())`);
    expect(await host.refusal(["daemon", "start"])).toMatchObject({ error: "schema_too_new" });
  });
});

describe.each(DATABASES.filter((database) => database === "server"))("on a %s", (database) => {
  test("a second node on one database is refused until the first has gone", async () => {
    const first = await (await newHost({ database })).start();
    const second = await newHost({ database: first.env.OPENRIG_DATABASE_URL });
    expect(await second.refusal(["daemon", "start"])).toMatchObject({ error: "database_in_use" });
    expect(await first.json(create("still here"))).toMatchObject({ state: "pending" });
    await first.kill();
    expect((await second.start()).id).toBe(first.id);
  });
});
