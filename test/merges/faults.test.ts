import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readIfThere, rigFile, running } from "../seats/support.js";
import { Host } from "../support/host.js";
import { commit, git, Project, write } from "./support.js";

const REAL_GIT = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();

/** A host whose git, once armed with a word of its command line, kills the node before or after it does its work. */
async function hostThatDies() {
  const host = await Host.create();
  onTestFinished(() => host.destroy());
  const [armed, pid] = ["armed", "pid"].map((name) => join(host.folder, name));
  const script = `#!/bin/sh
[ -e ${armed} ] && read -r word moment < ${armed} && case " $* " in *" $word "*)
  rm ${armed}
  eval "$moment"
  kill -9 $(cat ${pid}); exit 1;;
esac
exec ${REAL_GIT} "$@"`;
  host.write("bin/git", script, { mode: 0o755 });
  host.env.PATH = `${host.folder}/bin:${host.env.PATH}`;
  await host.start();
  const dieAt = async (word, moment, work) => {
    host.write("pid", String(host.pid));
    host.write("armed", `${word} ${moment}\n`);
    await work();
    await expect.poll(() => running(host.pid)).toBe(false);
    await host.start();
  };
  return { host, dieAt };
}

const AFTER = `${REAL_GIT} "$@"`;
const STEPS = ["rev-list", "merge-tree", "commit-tree", "checkout", "version", "--ff-only", "push"];
const MOMENTS = process.env.EVERY_STEP
  ? STEPS.flatMap((word) => [":", AFTER].map((moment) => [word, moment]))
  : [
      ["version", ":"],
      ["--ff-only", ":"],
      ["--ff-only", AFTER],
      ["push", ":"],
    ];

test("each change lands once through kill -9 at each step, and a git that is killed with the node leaves nothing in the way", async () => {
  const { host, dieAt } = await hostThatDies();
  const orphan = join(host.folder, "orphan");
  const shop = await Project.up(host, "shop", {
    check: `sleep 600 >&- 2>&- & echo $! >> ${orphan}; git version`,
    push: "origin",
  });
  const origin = join(host.folder, "origin.git");
  shop.git("clone", "-q", "--bare", ".", origin);
  shop.git("remote", "add", "origin", origin);
  write(shop.folder, { "b.txt": "mine\n" });
  const landed = [(await shop.land({ first: "" })).id];

  const halfway = (file) =>
    `echo new > ${shop.folder}/${file}; touch ${shop.folder}/.git/index.lock ${shop.folder}/.git/refs/heads/main.lock`;
  const cases = [
    ...MOMENTS,
    ["--ff-only", halfway],
    ["checkout", `touch ${shop.folder}/.git/worktrees/shop/index.lock`],
  ];
  for (const [index, [word, moment]] of cases.entries()) {
    const file = `file-${index}`;
    const folder = shop.change({ [file]: "new\n", "a.txt": `${index}\n` });
    let entry;
    await dieAt(word, typeof moment === "function" ? moment(file) : moment, async () => {
      entry = await shop.submit(folder);
    });
    const { landedCommit } = await shop.reaches(entry, "landed");
    landed.push(entry.id);
    expect([shop.landings(), git(origin, "rev-parse", "main")], word).toEqual([landed, landedCommit]);
    expect(shop.git("status", "--porcelain")).toBe("M b.txt");
  }
  expect(readFileSync(join(shop.folder, "b.txt"), "utf8")).toBe("mine\n");
  expect(readIfThere(orphan).trim().split("\n").map(Number).filter(running)).toEqual([]);
  expect(await host.json(["inbox"])).toEqual([]);
}, 600_000);

test("a lock that is not the queue's own is named, and left alone", async () => {
  const host = await Host.start();
  onTestFinished(() => host.destroy());
  const shop = await Project.up(host, "shop");
  const lock = join(shop.folder, ".git", "index.lock");
  const folder = shop.change({ x: "" });
  writeFileSync(lock, "");
  const entry = await shop.submit(folder);
  const alert = await shop.alert(entry.id);
  await host.kill();
  await host.start();
  expect([alert.detail, existsSync(lock), await shop.alerts(entry.id)]).toEqual([
    expect.stringContaining(lock),
    true,
    [alert],
  ]);
  rmSync(lock);
  await shop.reaches(entry, "landed");
});

test("a full disk is an alert, not the author's fault, and the change lands when there is room", async ({ skip }) => {
  const host = await Host.start();
  const disk = join(host.folder, "disk");
  mkdirSync(disk);
  const mounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]).status === 0;
  onTestFinished(async () => {
    if (mounted) execFileSync("umount", ["--lazy", disk]);
    await host.destroy();
  });
  skip(!mounted, "it cannot mount a small disk here");
  const gate = join(host.folder, "gate");
  const shop = await Project.up(
    host,
    "shop",
    { check: `until [ -e ${gate} ]; do sleep 0.05; done` },
    { folder: "disk/shop" },
  );
  const entry = await shop.reaches(await shop.submit(shop.change({ "a.txt": "new\n" })), "checking");
  expect(() => writeFileSync(join(disk, "ballast"), Buffer.alloc(32 << 20))).toThrow(/ENOSPC/);
  writeFileSync(gate, "");
  expect((await shop.alert(entry.id)).detail).toContain("is full");
  expect(shop.git("status", "--porcelain")).toBe("");
  rmSync(join(disk, "ballast"));
  await shop.reaches(entry, "landed");
  expect([shop.landings(), shop.git("status", "--porcelain")]).toEqual([[entry.id], ""]);
});

test("a change that waits for approval goes with its rig's home, there and back, and lands once", async () => {
  const [laptop, server] = await Promise.all([Host.start(), Host.start()]);
  onTestFinished(() => Promise.all([laptop.destroy(), server.destroy()]));
  await laptop.link(server);
  await Promise.all([
    server.json(["host", "allow", laptop.id, "manage"]),
    laptop.json(["host", "allow", server.id, "manage"]),
  ]);
  const shop = new Project(laptop, "shop", join(laptop.folder, "shop"));
  git(laptop.folder, "init", "-qb", "main", shop.folder);
  const merge = { into: "main", approve: "human@host" };
  commit(shop.folder, { "rig.yaml": rigFile("shop", [{ id: "a", runtime: "stub", worktree: true }], { merge }) });
  await laptop.json(["up", "shop/rig.yaml"]);
  const entry = await shop.reaches(await shop.submit(shop.change({ x: "" })), "approving");
  for (const { id } of [server, laptop]) {
    await laptop.json(["move", "shop", "--to", id]);
    await expect.poll(() => shop.entry(entry)).toMatchObject({ host: id, state: "approving" });
  }
  await shop.answer(await shop.alert((await shop.entry(entry)).nextItem), "approve");
  await shop.reaches(entry, "landed");
  expect([shop.landings(), await laptop.json(["inbox"])]).toEqual([[entry.id], []]);
});
