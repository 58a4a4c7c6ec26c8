import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { bodiesAt, isDrained, SEATS, tablesOf } from "../faults/observe.js";
import { linkedPair, newHost, numbered } from "../faults/support.js";
import { changeItem, createItem, listItems, send, showItem } from "../support/calls.js";
import { DATABASES } from "../support/host.js";

const FAR_SEAT = `${SEATS[0]}@far`;
const AWKWARD = 'NUL \0, "quotes", \\, \r\n, \u2028, \u2029 and 🧪';
const forOperator = (id, body = id) => ({ id, destination: "human@host", body });
const ids = async (host) => (await listItems(host.client())).entries.map(({ qitemId }) => qitemId);

test.each([
  ["embedded", DATABASES.at(-1)],
  [DATABASES.at(-1), "embedded"],
])("a backup moves a host from the %s database to the %s one, with its identity and links", async (from, to) => {
  const { near, far } = await linkedPair({ database: from }, {});
  await createItem(near.client(), forOperator("awkward", AWKWARD));
  const item = await changeItem(near.client(), "awkward", { verb: "done", note: AWKWARD, resultJson: '"123"' });
  const before = await tablesOf(near, ["items", "messages"]);
  const { path } = await near.json(["backup", "near.gz"]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  await near.stop();

  const moved = await newHost({ database: to });
  expect(await moved.json(["backup", "restore", path])).toMatchObject({ selfHostId: "near", held: 0 });
  expect((await moved.start()).id).toBe("near");
  expect(await tablesOf(moved, ["items", "messages"])).toEqual(before);
  expect(await showItem(moved.client(), "awkward")).toEqual(item);
  expect(await send(moved.client(), FAR_SEAT, "moved", { verify: true })).toMatchObject({ status: "delivered" });
  await expect.poll(() => bodiesAt(far)).toEqual(["moved"]);
});

describe.each(DATABASES)("on the %s database", (database) => {
  test("after a restore from an older backup, new records arrive, and one that the peer has needs no release", async () => {
    const { near, far, link } = await linkedPair({ database }, {});
    const client = near.client();
    await far.stop();
    await send(client, FAR_SEAT, "in the backup", { waitMs: 0 });
    await near.json(["backup", "old.gz"]);
    await far.start();
    const since = numbered(10, "since");
    for (const body of since) await send(client, FAR_SEAT, body, { verify: true });
    await link.cut();

    expect(await near.json(["backup", "restore", "old.gz"])).toMatchObject({ held: 1 });
    expect(await near.json(["outbox"])).toMatchObject([{ status: "held", reason: expect.stringContaining("backup") }]);
    await link.heal();
    expect(await send(client, FAR_SEAT, "new", { verify: true })).toMatchObject({ status: "delivered" });
    await createItem(client, { id: "new", destination: FAR_SEAT, body: "new", nudge: false });
    await expect.poll(() => isDrained(client)).toBe(true);
    await expect.poll(() => bodiesAt(far)).toEqual(["in the backup", ...since, "new"]);
    expect(await ids(far)).toEqual(["new"]);
  });

  test("a damaged backup is refused, and the host keeps all it had", async () => {
    const host = await (await newHost({ database })).start();
    await createItem(host.client(), forOperator("first", randomBytes(200_000).toString("hex")));
    const whole = readFileSync((await host.json(["backup", "whole.gz"])).path);
    await createItem(host.client(), forOperator("second"));
    await host.stop();
    const text = gunzipSync(whole).toString();
    const damaged = {
      "cut short": whole.subarray(0, whole.length - 1000),
      overwritten: Buffer.from(whole).fill(7, 100_000, 100_100),
      "not gzip": "version: 0.2\n",
      "half a header": gzipSync(text.slice(0, 40)),
      "cut short, then packed again": gzipSync(text.slice(0, text.indexOf('"items"\n'))),
      "a broken row": gzipSync(text.replace('{"id":"first"', '{"id":first"')),
    };
    for (const [name, content] of Object.entries(damaged)) {
      const { error } = await host.refusal(["backup", "restore", host.write("damaged.gz", content)]);
      expect([name, error]).toEqual([name, "invalid_file"]);
    }
    const newer = host.write("newer.gz", gzipSync(text.replace('"migrations":[', '"migrations":["9999_later",')));
    expect(await host.refusal(["backup", "restore", newer])).toMatchObject({ error: "schema_too_new" });
    expect(await ids(host)).toEqual(["second", "first"]);
  });
});

test("another host's backup needs --yes, and what it replaces can be restored in turn", async () => {
  const [host, other] = await Promise.all([newHost(), newHost()].map(async (made) => (await made).start()));
  await createItem(host.client(), forOperator("mine"));
  const { path } = await other.json(["backup", "other.gz"]);
  expect(await host.refusal(["backup", "restore", path])).toMatchObject({ error: "confirmation_required" });
  const { replaced } = await host.json(["backup", "restore", path, "--yes"]);
  expect(await ids(host)).toEqual([]);
  expect(await host.json(["backup", "restore", replaced, "--yes"])).toMatchObject({ selfHostId: host.id });
  expect(await ids(host)).toEqual(["mine"]);
});

test("a backup overwrites only a backup, and one that fails leaves no file", async () => {
  const host = await (await newHost()).start();
  host.write("notes.txt", "my notes");
  expect(await host.refusal(["backup", "notes.txt"])).toMatchObject({ error: "invalid_argument" });
  expect(await host.refusal(["backup", "missing/host.gz"])).toMatchObject({ error: "folder_not_writable" });
  for (let times = 0; times < 2; times++) await host.json(["backup", "host.gz"]);
  expect(readFileSync(join(host.folder, "notes.txt"), "utf8")).toBe("my notes");
  expect(readdirSync(host.folder).sort()).toEqual(["home", "host.gz", "notes.txt"]);
});
