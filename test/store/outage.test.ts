import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { events } from "../../src/platform/store/tables.js";
import { ownPostgres } from "../faults/cluster.js";
import { bodiesAt, isDrained, SEATS, tablesOf } from "../faults/observe.js";
import { newHost, numbered, stubHost } from "../faults/support.js";
import { createItem, send } from "../support/calls.js";
import { DATABASES } from "../support/host.js";
import { createDatabase } from "../support/postgres.js";
import { openStore } from "./support.js";

describe.each(DATABASES)("on the %s database", (database) => {
  test("a connection that dies inside a transaction leaves nothing of it", async () => {
    const { store } = await openStore(database);
    const effects = [];
    const dying = store.write(async (tx) => {
      tx.emit("test.wrote", "half");
      tx.afterCommit(() => effects.push("half"));
      await tx.db.$count(events);
      await (database === "embedded"
        ? store.backend.stop()
        : tx.db.execute("select pg_terminate_backend(pg_backend_pid())"));
      await tx.db.$count(events);
    });
    await expect(dying).rejects.toMatchObject({ code: "database_unavailable" });
    await expect.poll(() => store.write((tx) => tx.emit("test.wrote", "whole")).then(() => true)).toBe(true);
    expect((await store.db.select().from(events)).map((row) => row.subject)).toEqual(["whole"]);
    expect(effects).toEqual([]);
  });
});

describe.each(DATABASES.filter((database) => database === "server"))("on a %s that fails", () => {
  let own = null;
  beforeAll(async () => {
    own = await ownPostgres();
  });
  afterAll(() => own.destroy());
  const proxiedDatabase = async () => new URL(new URL(await createDatabase(own.server.url)).pathname, own.url).href;
  const health = async (host) => (await fetch(`${host.url}/healthz`)).status;

  test.each(["fast", "immediate"])("the node lives through a %s stop, and work goes on", async (mode) => {
    const host = await stubHost({ database: await proxiedDatabase() });
    const client = host.client({ batch: true });
    const bodies = numbered(200);
    await Promise.all(bodies.map((body) => send(client, SEATS[0], body, { waitMs: 0 })));
    await own.server.stop(mode);
    await expect.poll(() => health(host)).toBe(503);
    expect(await host.json(["queue", "next"], { code: 2 })).toMatchObject({ error: "database_unavailable" });
    await own.server.start();
    await expect.poll(() => health(host)).toBe(200);
    await send(client, SEATS[0], "afterwards");
    await expect.poll(() => bodiesAt(host)).toEqual([...bodies, "afterwards"]);
    expect((await host.json(["daemon", "status"])).pid).toBe(host.pid);
  });

  /** Ends the node's connection once the next commit that touches a matching row has landed, before it is answered. */
  async function loseAnswerToCommit(url, table, condition) {
    const sql = postgres(url.replace(`:${own.proxy.port}/`, `:${new URL(own.direct).port}/`));
    onTestFinished(() => sql.end());
    await sql.unsafe(`
      select pg_advisory_lock(1);
      create function stall() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(1); return null; end';
      create constraint trigger stall after insert or update on rigmesh.${table} initially deferred
        for each row when (${condition}) execute function stall()`);
    return async () => {
      await expect.poll(async () => (await sql`select from pg_locks where not granted`).count).toBe(1);
      own.proxy.cut();
      await sql`select pg_advisory_unlock_all()`;
      own.proxy.heal();
    };
  }

  test("an item whose commit was not answered is stored once, counted and nudged for", async () => {
    const database = await proxiedDatabase();
    const host = await stubHost({ database });
    const strike = await loseAnswerToCommit(database, "items", "true");
    await Promise.all([createItem(host.client(), { id: "in-doubt", destination: SEATS[0], body: "work" }), strike()]);
    await expect.poll(() => bodiesAt(host)).toEqual([expect.stringContaining("Queue handoff: in-doubt")]);
    expect((await tablesOf(host)).items).toHaveLength(1);
  });

  test.each([
    ["begins", "new.stage = 'handing'"],
    ["ends", "new.status = 'delivered'"],
  ])("messages arrive once when the commit that %s a delivery is not answered", async (_, condition) => {
    const database = await proxiedDatabase();
    const host = await stubHost({ database });
    const client = host.client({ batch: true });
    const strike = await loseAnswerToCommit(database, "messages", condition);
    const bodies = numbered(3);
    await Promise.all([...bodies.map((body) => send(client, SEATS[0], body, { waitMs: 0 })), strike()]);
    await expect.poll(() => isDrained(client)).toBe(true);
    const tables = await tablesOf(host, ["messages", "events"]);
    expect(tables.messages.map(({ status }) => status)).toEqual(bodies.map(() => "delivered"));
    expect(tables.events.filter(({ kind }) => kind === "message.delivered")).toHaveLength(3);
    await expect.poll(() => bodiesAt(host)).toEqual(bodies);
  });

  test("a node whose database was taken over while it was cut off writes nothing", async () => {
    const direct = await createDatabase(own.server.url);
    const first = await (await newHost({ database: new URL(new URL(direct).pathname, own.url).href })).start();
    own.proxy.cut();
    const second = await (await newHost({ database: direct })).start();
    own.proxy.heal();
    const before = own.proxy.accepted;
    await expect.poll(() => own.proxy.accepted).toBeGreaterThan(before);
    expect(await first.json(["queue", "next"], { code: 2 })).toMatchObject({ error: "database_unavailable" });
    await second.stop();
    await expect.poll(() => health(first)).toBe(200);
  });
});
