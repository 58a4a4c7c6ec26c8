import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { giveFolder } from "../../src/features/moves/folders/give.js";
import { remember } from "../../src/features/moves/folders/lineage.js";
import { mergePath } from "../../src/features/moves/folders/merge.js";
import { openFolder } from "../../src/features/moves/folders/snapshot.js";
import { takeFolder } from "../../src/features/moves/folders/take.js";
import { mergeBlocks } from "../../src/features/seats/managed-blocks.js";

function checkout(top) {
  const git = (...args) =>
    execFileSync("git", ["-C", top, "-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      encoding: "utf8",
      stdio: "pipe",
    });
  const write = (files) => {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(top, name)), { recursive: true });
      writeFileSync(join(top, name), text);
    }
  };
  const commit = (files) => {
    write(files);
    git("add", "--", ...Object.keys(files));
    git("commit", "-qm", "work", "--", ...Object.keys(files));
  };
  const state = () =>
    git("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-uall").replace(
      /^# branch.(upstream|ab).*\n/gm,
      "",
    ) + git("diff");
  const open = () => openFolder(top, { rig: "shop", local: [join(top, "local")], guidance: [join(top, "AGENTS.md")] });
  return { top, git, write, commit, state, open, read: (name) => readFileSync(join(top, name), "utf8") };
}

function twoFolders() {
  const root = mkdtempSync(join(tmpdir(), "rigmesh-folders-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const laptop = checkout(join(root, "laptop"));
  laptop.write({ ".gitignore": "build/\n" });
  laptop.git("init", "-qb", "main");
  laptop.commit({ ".gitignore": "build/\n", a: "a\n", b: "b\n", c: "c\n", "dir/d": "d\n", "run.sh": "" });
  laptop.git("clone", "-q", ".", "../server");
  return [laptop, checkout(join(root, "server"))];
}

async function move(from, to, options = {}) {
  const folder = await from.open();
  const { snapshot, left } = await giveFolder(folder, "dev-a@shop");
  to.git("fetch", "-q", from.top, snapshot.commit);
  await takeFolder(await to.open(), snapshot, options);
  await remember(folder, snapshot.commit, []);
  return left;
}

test("a folder arrives with its commits, its index and its files, and the source is as it was", async () => {
  const [laptop, server] = twoFolders();
  laptop.git("switch", "-qc", "feature");
  laptop.commit({ e: "e\n" });
  laptop.write({ a: "staged\n", added: "new\n" });
  laptop.git("add", "a", "added");
  laptop.git("rm", "-q", "c");
  rmSync(join(laptop.top, "b"));
  rmSync(join(laptop.top, "dir"), { recursive: true });
  laptop.write({
    a: "and edited\n",
    dir: "a file now",
    'odd "näme"\n\t*': "x",
    "build/out": "ignored",
    "-n/empty": "",
  });
  writeFileSync(Buffer.from(`${laptop.top}/caf\xe9`, "latin1"), Buffer.from([0, 255]));
  chmodSync(join(laptop.top, "run.sh"), 0o755);
  symlinkSync("../nowhere", join(laptop.top, "link"));
  const before = laptop.state();

  expect(await move(laptop, server, { isOwn: true })).toEqual([]);
  expect([laptop.state(), server.state()]).toEqual([before, before]);
  expect(server.read('odd "näme"\n\t*')).toBe("x");
  expect(readlinkSync(join(server.top, "link"))).toBe("../nowhere");
  expect(statSync(join(server.top, "run.sh")).mode & 0o100).toBe(0o100);
  expect(existsSync(join(server.top, "build"))).toBe(false);
  await move(laptop, server);
  expect(server.state()).toBe(before);
});

test("secrets, copied files and the rig's guidance stay", async () => {
  const [laptop, server] = twoFolders();
  const secrets = {
    ".env": "KEY=hunter2",
    "api/.env.local": "KEY=hunter2",
    "secrets.yaml": "k: hunter2",
    "local/key": "hunter2",
  };
  laptop.write({
    ...secrets,
    ".env.example": "KEY=",
    "AGENTS.md": mergeBlocks("Mine.\n", "shop", new Map([["c", "hunter2"]])),
  });
  laptop.git("add", ".env");
  expect((await move(laptop, server)).sort()).toEqual(Object.keys(secrets).sort());
  expect(server.git("cat-file", "--batch-all-objects", "--batch")).not.toContain("hunter2");
  expect([server.read(".env.example"), server.read("AGENTS.md")]).toEqual(["KEY=", "Mine.\n"]);
});

test("coming back replaces what left, and keeps what the person has done since", async () => {
  const [laptop, server] = twoFolders();
  laptop.write({ a: "begun\n", scratch: "temporary\n", notes: "to be ignored\n" });
  await move(laptop, server);
  server.commit({ a: "finished\n", ".gitignore": "build/\nnotes\n" });
  server.git("commit", "-q", "--amend", "-m", "reworded");
  rmSync(join(server.top, "scratch"));
  server.write({ c: "the agent's\n" });
  laptop.write({ b: "the person's\n", todo: "the person's\n" });
  laptop.git("add", "todo");

  await move(server, laptop);
  expect(laptop.git("rev-parse", "HEAD")).toBe(server.git("rev-parse", "HEAD"));
  expect(laptop.git("status", "--porcelain")).toBe(" M b\n M c\nA  todo\n");
  expect(["a", "b", "c", "notes"].map(laptop.read)).toEqual([
    "finished\n",
    "the person's\n",
    "the agent's\n",
    "to be ignored\n",
  ]);
});

test.each([
  ["an edit", { a: "mine\n" }, (server) => server.write({ a: "theirs\n" })],
  ["an edit of what the seat committed", { a: "mine\n" }, (server) => server.commit({ a: "theirs\n" })],
  ["a new file", { fresh: "mine\n" }, (server) => server.write({ fresh: "theirs\n" })],
  ["a file in a folder's place", { "x/y": "mine\n" }, (server) => server.write({ x: "theirs\n" })],
  [
    "an ignored file",
    { "build/out": "mine\n" },
    (server) => server.write({ ".gitignore": "", "build/out": "theirs\n" }),
  ],
  ["a secret", { ".env": "mine\n" }, (server) => server.commit({ ".env": "theirs\n" })],
])("%s is never overwritten", async (_what, mine, change) => {
  const [laptop, server] = twoFolders();
  await move(laptop, server);
  laptop.write(mine);
  change(server);
  const before = laptop.state();
  await expect(move(server, laptop)).rejects.toMatchObject({ code: "uncommitted_changes" });
  expect(laptop.state()).toBe(before);
  expect(Object.keys(mine).map(laptop.read)).toEqual(["mine\n"]);
});

test("commits on both sides are refused until they are merged, and a person's branch is not switched", async () => {
  const [laptop, server] = twoFolders();
  await move(laptop, server);
  laptop.commit({ b: "mine\n" });
  server.commit({ a: "theirs\n" });
  server.write({ c: "more\n" });
  const { hint } = await move(server, laptop).catch((error) => error);
  laptop.git("merge", "-q", /git merge (\w+)/.exec(hint)[1]);
  laptop.git("switch", "-qc", "other");
  await expect(move(server, laptop)).rejects.toThrow("is on other, and the seat is on main");
  laptop.git("switch", "-q", "main");
  await move(server, laptop);
  expect(["a", "b", "c"].map(laptop.read)).toEqual(["theirs\n", "mine\n", "more\n"]);
});

test("no new uncommitted version of a path is lost, on either side", () => {
  const version = fc.constantFrom("0", "1", "2", "3");
  const versions = fc.record({
    ours: version,
    ourHead: version,
    theirs: version,
    theirHead: version,
    base: fc.option(version, { nil: undefined }),
  });
  fc.assert(
    fc.property(versions, fc.boolean(), (given, oursIsLater) => {
      const { ours, ourHead, theirs, theirHead, base } = given;
      const head = oursIsLater ? ourHead : theirHead;
      const merged = mergePath({ ...given, head });
      if (merged === undefined) return;
      if (ours !== ourHead && ours !== base) expect(merged).toBe(ours);
      if (theirs !== theirHead && theirs !== base && theirs !== ourHead) expect(merged).toBe(theirs);
      // A repeat after a crash finds nothing more to do.
      expect(mergePath({ ...given, ours: merged, head })).toBe(merged);
    }),
    { numRuns: 3000 },
  );
});
