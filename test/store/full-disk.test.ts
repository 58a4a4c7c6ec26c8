import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import postgres from "postgres";
import { expect, onTestFinished, test } from "vitest";
import { newHost } from "../faults/support.js";
import { createItem, listItems } from "../support/calls.js";
import { DATABASES, Host } from "../support/host.js";

const mount = (folder) => spawnSync("mount", ["-t", "tmpfs", "-o", "size=160m", "tmpfs", folder]).status === 0;

function canMount() {
  const folder = mkdtempSync(join(tmpdir(), "rig-disk-"));
  const mounted = process.getuid() === 0 && mount(folder);
  if (mounted) execFileSync("umount", [folder]);
  rmSync(folder, { recursive: true });
  return mounted;
}

async function smallDisk() {
  const host = await Host.create({ database: "fresh", homeName: "disk/home" });
  const disk = join(host.folder, "disk");
  expect(mount(disk)).toBe(true);
  onTestFinished(async () => {
    await host.kill();
    host.tmux("kill-server");
    execFileSync("umount", ["--lazy", disk]);
    await host.destroy();
  });
  mkdirSync(host.home);
  cpSync(process.env.RIG_TEST_TEMPLATE, join(host.home, "database"), { recursive: true });
  const ballast = join(disk, "ballast");
  return {
    host: await host.start(),
    fill: () => expect(() => writeFileSync(ballast, Buffer.alloc(160 << 20))).toThrow(/ENOSPC/),
    free: () => rmSync(ballast),
  };
}

/** Even a write to a file's old blocks fails, as on a full copy-on-write file system. It needs no privilege. */
async function fileSizeLimit() {
  const host = await (await newHost({ database: "embedded" })).start();
  const limit = (bytes) => execFileSync("prlimit", [`--pid=${host.pid}`, `--fsize=${bytes}:`]);
  return { host, fill: () => limit(0), free: () => limit("unlimited") };
}

/** What a server says when its disk is full. */
async function refusingServer() {
  const host = await (await newHost({ database: "server" })).start();
  const sql = postgres(host.env.OPENRIG_DATABASE_URL);
  onTestFinished(() => sql.end());
  return {
    host,
    fill: () =>
      sql.unsafe(`
        create function full_disk() returns trigger language plpgsql as 'begin raise disk_full; end';
        create trigger full_disk before insert on rigmesh.events execute function full_disk()`),
    free: () => sql`drop trigger full_disk on rigmesh.events`,
  };
}

const WAYS = [
  canMount() && ["a small disk", smallDisk],
  spawnSync("prlimit", ["--version"]).status === 0 && ["a limit on file sizes", fileSizeLimit],
  DATABASES.includes("server") && ["a server's disk", refusingServer],
].filter(Boolean);

test.each(WAYS)("with no room on %s, writes are refused, none is lost, and the node recovers", async (_, prepare) => {
  const { host, fill, free } = await prepare();
  const client = host.client();
  const acknowledged = new Map();
  let count = 0;
  const create = async () => {
    const [id, body] = [`item-${count++}`, randomBytes(20_000).toString("base64")];
    await createItem(client, { id, destination: "human@host", body });
    acknowledged.set(id, body);
  };
  const lost = async () => {
    const stored = new Map(
      (await listItems(host.client(), { limit: 5000 })).entries.map((item) => [item.qitemId, item.body]),
    );
    return [...acknowledged].filter(([id, body]) => stored.get(id) !== body).map(([id]) => id);
  };
  const createUntilRefused = async () => {
    while (count < 2000) await create();
  };
  for (let before = 0; before < 20; before++) await create();

  await fill();
  for (let tries = 0; tries < 2; tries++)
    await expect(createUntilRefused()).rejects.toMatchObject({ code: "disk_full" });
  await free();
  await expect.poll(() => create().then(() => true)).toBe(true);
  expect((await host.json(["daemon", "status"])).pid).toBe(host.pid);
  expect(await lost()).toEqual([]);

  await host.kill();
  expect(await lost()).toEqual([]);
});
