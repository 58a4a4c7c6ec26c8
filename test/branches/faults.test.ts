import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/api/limits.js";
import { digestAt } from "../attachments/digest.js";
import { alertsOf, pathsIn, randomFile } from "../attachments/support.js";
import { killNow } from "../faults/cluster.js";
import { linkThroughProxies } from "../faults/proxy.js";
import { ONE, shop, TWO } from "../queue/pair.js";
import { broadcast, createItem, handOffItem, send } from "../support/calls.js";
import { arrival, received } from "../support/seats.js";
import { Repo, seatIn, sendBranch } from "./support.js";

const SEAT = "dev-one@app";
let near;
let far;
let link;
let ours;
let theirs;
beforeAll(async () => {
  const env = { OPENRIG_RETENTION_DAYS: "1" };
  [near, far] = await Promise.all([shop("near", { env }), shop("far", { env })]);
  ours = Repo.create(join(near.folder, "app"));
  theirs = ours.clone(join(far.folder, "app"));
  [link] = await Promise.all([linkThroughProxies(near, far), seatIn(near, "app", ours), seatIn(far, "app", theirs)]);
});
afterAll(() => Promise.all([near?.destroy(), far?.destroy(), link?.close()]));

const quarantines = () => readdirSync(join(theirs.path, ".git/objects")).filter((name) => name.startsWith("tmp_"));

test("commits arrive once through a stopped host, a cut, and a kill of either node in the middle", async () => {
  const commit = ours.branch("large", { large: randomBytes(4 * MIB) });
  await far.stop();
  await sendBranch(near.operator, ours, "large", `${SEAT}@far`, { waitMs: 0 });
  let stalled = link.stallAfter(MIB);
  await far.start();
  for (const victim of [undefined, far, near]) {
    await stalled;
    await expect.poll(quarantines).toHaveLength(1);
    expect([theirs.at("refs/rig/large"), received(far, SEAT).join()]).toEqual([
      "",
      expect.not.stringContaining("large"),
    ]);
    if (victim) await killNow(victim);
    await link.cut();
    await victim?.start();
    await link.heal();
    if (victim !== near) stalled = link.stallAfter(MIB);
  }
  await arrival(far, SEAT, "handoff: large");
  expect([theirs.at("refs/rig/large"), quarantines()]).toEqual([commit, []]);
  theirs.git("fsck", "--strict");

  const before = link.carried();
  ours.commit({ small: "1" });
  await sendBranch(near.operator, ours, "small", `${SEAT}@far`);
  await arrival(far, SEAT, "handoff: small");
  expect(link.carried() - before).toBeLessThan(MIB / 16);
});

test("a full disk under the repository holds the item until there is room", async ({ skip }) => {
  const disk = join(far.folder, "disk");
  mkdirSync(disk);
  skip(spawnSync("mount", ["-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]).status !== 0, "cannot mount");
  onTestFinished(() => execFileSync("umount", ["--lazy", disk]));
  const cramped = ours.clone(join(disk, "app"), "--single-branch", "--branch=main");
  await seatIn(far, "cramped", cramped);
  await sendBranch(near.operator, ours, "no-room", "dev-one@cramped@far");
  await expect.poll(() => alertsOf(far, "attachment.no_room")).toHaveLength(1);
  expect(cramped.at("refs/rig")).toBe("");
  execFileSync("mount", ["-o", "remount,size=100m", disk]);
  await arrival(far, "dev-one@cramped", "handoff: no-room");
  expect([cramped.at("refs/rig"), await alertsOf(far, "attachment.no_room")]).toEqual([
    ours.at("refs/heads/large"),
    [],
  ]);
});

test("an item fails if the sender's repository has gone", async () => {
  const gone = ours.clone(join(near.folder, "gone"), "--single-branch", "--branch=main");
  gone.commit({ gone: "1" });
  await link.cut();
  await sendBranch(near.operator, gone, "gone", `${SEAT}@far`, { waitMs: 0 });
  rmSync(gone.path, { recursive: true });
  await link.heal();
  await near.reaches("gone", "failed");
  expect((await near.show("gone")).result).toMatchObject({ error: "commits_lost" });
});

test("an operator who may manage the item's host answers it with a branch of their own", async () => {
  const commit = ours.branch("managed", { managed: "1" });
  await createItem(far.client({ seat: SEAT }), { id: "theirs", destination: TWO, body: "b" });
  const done = ["queue", "done", "theirs", "--host", "far", "--branch"];
  expect(await near.refusal(done, { cwd: ours.path })).toMatchObject({ error: "remote_denied" });
  await far.json(["host", "allow", "near", "manage"]);
  await near.json(done, { cwd: ours.path });
  expect(theirs.at("refs/rig/theirs")).toBe(commit);
});

test("files reach every seat of a broadcast, and are kept through handoffs across hosts", async () => {
  const [shared, kept] = ["shared", "kept"].map((name) => randomFile(near, name));
  await broadcast(near.operator, "for all", { allHosts: true, attach: [shared.path] });
  for (const host of [near, far])
    for (const seat of [ONE, SEAT])
      expect((await pathsIn(host, seat, "for all")).map(digestAt)).toEqual([shared.sha256]);

  await createItem(near.operator, { id: "kept", destination: TWO, body: "b", attach: [kept.path] });
  const there = await near.handOff("kept", `${ONE}@far`);
  expect((await pathsIn(far, ONE, there)).map(digestAt)).toEqual([kept.sha256]);
  const { created } = await handOffItem(far.client({ seat: ONE }), there, { to: `${SEAT}@near` });
  expect((await pathsIn(near, SEAT, created.qitemId)).map(digestAt)).toEqual([kept.sha256]);
});

test("refs go when their item is archived, and those of an open one stay", async () => {
  for (const id of ["small", "no-room"]) await far.cancel(id).catch(() => {});
  await near.reaches("small", "canceled");
  const [closed, open] = ["small", "large"].map((id) => theirs.at(`refs/rig/${id}`));
  for (const host of [near, far]) {
    await host.stop();
    host.shiftClock(0);
    await host.start();
  }
  for (const host of [near, far]) host.shiftClock(3 * 86_400_000);
  await expect.poll(() => theirs.at("refs/rig/small")).toBe("");
  for (const repo of [ours, theirs]) {
    await expect.poll(() => repo.at("refs/rig-kept")).not.toContain(closed);
    expect(repo.at("refs/rig-kept")).toContain(open);
  }
  expect(theirs.at("refs/rig/large")).toBe(open);
});

test("removing a host in the middle of its transfers fails what waited for them", async () => {
  ours.branch("removed", { removed: randomBytes(2 * MIB) });
  let stalled = link.stallAfter(MIB / 2);
  await sendBranch(near.operator, ours, "with-commits", `${SEAT}@far`);
  await stalled;
  stalled = link.stallAfter(MIB);
  const attach = [randomFile(near, "removed", 3 * MIB).path];
  await createItem(near.operator, { id: "with-file", destination: `${ONE}@far`, body: "b", attach });
  await send(near.operator, `${ONE}@far`, "behind the file", { waitMs: 0 });
  await stalled;
  await near.drained();
  await far.json(["host", "rm", "near", "--force"]);
  for (const id of ["with-commits", "with-file"]) await far.reaches(id, "failed");
  await arrival(far, ONE, "behind the file");
  expect([theirs.at("refs/rig/with-commits"), quarantines()]).toEqual(["", []]);
});
