import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { itemRef } from "../../src/features/commits/change.js";
import { diffCommits } from "../../src/platform/git/diff.js";
import { receiveCommit } from "../../src/platform/git/receive.js";
import { Repository } from "../../src/platform/git/repository.js";
import { supplyFrom } from "../../src/platform/git/supply.js";
import { Repo } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "rig-"));
afterAll(() => rmSync(folder, { recursive: true }));
let made = 0;
const place = () => join(folder, String(++made));

/** Resolves to how many objects were sent. */
async function transfer(from, to, commit, { pack } = {}) {
  const supplier = supplyFrom(await Repository.find(from.path), commit, folder);
  let objects = 0;
  const counting = async (question) => {
    const bytes = pack ?? Buffer.concat(await (await supplier.pack(question)).bytes.toArray());
    objects = bytes.readUInt32BE(8);
    return { packBytes: bytes.length, bytes: Readable.from([bytes]) };
  };
  const receipt = { commit, history: "related, or first", owner: "test" };
  await receiveCommit(await Repository.find(to.path), { ...supplier, pack: counting }, receipt);
  to.git("update-ref", `refs/rig/${commit}`.slice(0, 20), commit);
  to.git("fsck", "--strict");
  return objects;
}

const refusal = (...args) => transfer(...args).catch(({ code, message }) => `${code}: ${message}`);

/** Adds commits to main that each change one file. */
function grow(repo, count) {
  const commit = (n) => `commit refs/heads/main\ncommitter A <a@b> ${2e9 + n} +0000\ndata 0\n`;
  const file = (n) => `M 644 inline count\ndata <<END\n${made} ${n}\nEND\n`;
  const commits = Array.from({ length: count }, (_, n) => commit(n) + (n ? "" : "from main^0\n") + file(n));
  repo.feed(commits.join(""), "fast-import");
  repo.git("reset", "--hard");
  return repo.git("rev-parse", "main");
}

test("only what the receiver lacks is sent, though both have gone on", async () => {
  const sender = Repo.create(place());
  const receiver = sender.clone(place());
  receiver.commit({ own: "its own" });
  const tip = grow(sender, 100);
  expect(await transfer(sender, receiver, tip)).toBe(300);
  expect(await transfer(sender, receiver, sender.commit({ one: "more" }))).toBe(3);
  expect(await transfer(sender, receiver, tip)).toBe(0);
});

test("shallow clones send and receive, and a repository is never made shallow unless it is empty", async () => {
  const full = Repo.create(place());
  const behind = full.clone(place());
  const old = full.branch("old", { old: "from before the cut" });
  full.git("checkout", "main");
  grow(full, 2);
  const justBehind = full.clone(place());
  grow(full, 1);
  const [sender, receiver] = [place(), place()].map((path) => full.clone(path, "--depth=1"));
  const commit = sender.commit({ new: "work" });
  expect(await transfer(sender, full, commit)).toBe(3);
  expect(await transfer(sender, receiver, commit)).toBe(3);
  await transfer(sender, justBehind, commit);
  expect(justBehind.git("rev-parse", "--is-shallow-repository")).toBe("false");
  expect(await refusal(sender, behind, commit)).toMatch(/^unrelated_repository: .*shallow clone/);
  await transfer(full, receiver, old);
  const empty = Repo.create(place(), { empty: true });
  await transfer(sender, empty, commit);
  expect(empty.git("rev-list", "--count", commit)).toBe("2");
  const stranger = Repo.create(place());
  expect(await refusal(stranger, receiver, stranger.at("refs/heads/main"))).toMatch(/^unrelated_repository/);
});

test("an unrelated repository, or one with the other hash, gets nothing", async () => {
  const [ours, theirs, sha256] = [
    Repo.create(place()),
    Repo.create(place()),
    Repo.create(place(), { format: "sha256" }),
  ];
  const before = ours.git("count-objects", "-v");
  const tip = (repo) => repo.at("refs/heads/main");
  expect(await refusal(theirs, ours, tip(theirs))).toMatch(/^unrelated_repository: .* no history in common/);
  expect(await refusal(sha256, ours, tip(sha256))).toMatch(/^unrelated_repository: .*sha256.*sha1/);
  expect(await refusal(ours, sha256, tip(ours))).toMatch(/^unrelated_repository: .*sha1.*sha256/);
  expect(ours.git("count-objects", "-v")).toBe(before);
  const twin = sha256.clone(place());
  expect(await transfer(sha256, twin, sha256.commit({ a: "b" }))).toBe(3);
});

test("a harmful, damaged or incomplete pack leaves nothing behind", async () => {
  const sender = Repo.create(place());
  const receiver = sender.clone(place());
  const objects = () => readdirSync(join(receiver.path, ".git/objects"), { recursive: true }).sort();
  const before = objects();
  const store = (type, content) => sender.feed(content, "hash-object", "-w", "--literally", "--stdin", "-t", type);
  const withEntry = (name, content = "#!/bin/sh\n") => {
    const entry = Buffer.concat([Buffer.from(`100644 ${name}\0`), Buffer.from(store("blob", content), "hex")]);
    return sender.git("commit-tree", "-p", "main", "-m", "Harm", store("tree", entry));
  };
  const harmful = ["..", ".git", ".GIT", "git~1", "../../escaped"].map((name) => withEntry(name));
  harmful.push(withEntry(".gitmodules", '[submodule "../../hooks"]\npath = x\nurl = -upayload\n'));
  for (const commit of harmful) expect(await refusal(sender, receiver, commit)).toMatch(/^invalid_commits/);

  const commit = sender.commit({ fine: "work" });
  const packOf = (input, ...flags) =>
    execFileSync("git", ["pack-objects", "--stdout", "-q", ...flags], { cwd: sender.path, input });
  const whole = packOf(`${commit}\n`, "--revs");
  for (const pack of [Buffer.alloc(100, 7), whole.subarray(0, -30), packOf(`${commit}\n`), packOf("")])
    expect(await refusal(sender, receiver, commit, { pack })).toMatch(/^invalid_commits/);
  expect([objects(), existsSync(join(folder, "escaped"))]).toEqual([before, false]);
});

test("every id has a ref of its own", () => {
  const id = fc
    .array(fc.constantFrom("a", ".", ":", "-", ".lock", "3A"), { maxLength: 6 })
    .map((p) => `a${p.join("")}`);
  fc.assert(
    fc.property(id, (each) => {
      expect(spawnSync("git", ["check-ref-format", itemRef(each)]).status).toBe(0);
      expect(decodeURIComponent(itemRef(each))).toBe(`refs/rig/${each}`);
    }),
    { numRuns: 50 },
  );
});

test("a diff has renames, binary files and any file name, and leaves out only the patches that are too large", async () => {
  const repo = Repo.create(place());
  const base = repo.commit({ "old name": "a\nb\nc\nd\n", gone: "x\n" });
  repo.git("mv", "old name", "new\tname");
  repo.git("rm", "gone");
  const odd = ['qu"ote', "back\\slash", "new\nline", "é b/ü", ":(glob)*", "\x1b[2J\x7f"];
  const files = Object.fromEntries(odd.map((name) => [name, `diff --git a/x b/x\n${name}\n`]));
  const large = { large: "line\n".repeat(600_000), huge: `${"x".repeat(99)}\n`.repeat(120_000) };
  const commit = repo.commit({ ...files, ...large, "shot.png": Buffer.from([0, 1, 2]) });
  const found = await diffCommits((await Repository.find(repo.path)).git, base, commit, false);
  const byPath = Object.fromEntries(found.files.map((file) => [file.path, file]));
  expect(byPath).toMatchObject({
    "new\tname": { oldPath: "old name", status: "renamed", added: 0 },
    gone: { status: "deleted", removed: 1 },
    "shot.png": { status: "added", binary: true },
    large: { added: 600_000 },
  });
  expect(found.files.flatMap(({ path, patch }) => (patch ? [] : path))).toEqual(["huge", "large"]);
  for (const name of odd) expect(byPath[name].patch).toContain(`+${name.replace("\n", "\n+")}\n`);
});
