import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { diff } from "../../src/api/verbs/diff.js";
import { queue } from "../../src/api/verbs/queue.js";
import { alertsOf } from "../attachments/support.js";
import { linkThroughProxies } from "../faults/proxy.js";
import { shop, TWO } from "../queue/pair.js";
import { handOffItem } from "../support/calls.js";
import { arrival } from "../support/seats.js";
import { Repo, seatIn, sendBranch } from "./support.js";

const SEAT = "dev-one@app";
let near;
let far;
let link;
let ours;
let theirs;
let author;
let reviewer;
beforeAll(async () => {
  [near, far] = await Promise.all([shop("near"), shop("far")]);
  ours = Repo.create(join(near.folder, "app"));
  theirs = ours.clone(join(far.folder, "app"));
  const pool = { id: "pool", replicas: 2, worktree: true };
  [link] = await Promise.all([
    linkThroughProxies(near, far),
    seatIn(near, "app", ours),
    seatIn(far, "app", theirs, [{ id: "one" }, pool]),
  ]);
  [author, reviewer] = [near, far].map((host) => host.client({ seat: SEAT }));
});
afterAll(() => Promise.all([near?.destroy(), far?.destroy(), link?.close()]));

const pathsOf = async (client, target, more) =>
  (await diff.perform(client, { target, ...more })).files.map(({ path }) => path);

test("a branch waits for a host that is away, outlasts an amend and gc, and comes back with the answer", async () => {
  await link.cut();
  const base = ours.at("refs/heads/main");
  ours.branch("login", { "login.js": "one\n" });
  const commit = ours.commit({ "logout.js": "two\n" });
  const args = ["queue", "create", "--id", "login", "--destination", `${SEAT}@far`, "--body", "Review", "--branch"];
  const item = await near.json([...args, "--source", SEAT], { cwd: ours.path });
  expect(item.change).toMatchObject({ ref: "refs/rig/login", commit, base, branch: "login" });
  ours.git("commit", "--amend", "-m", "Other");
  ours.git("reflog", "expire", "--expire=now", "--all");
  ours.git("gc", "--prune=now");
  await link.heal();
  expect(await arrival(far, SEAT, "handoff: login")).toContain("refs/rig/login");
  expect(theirs.at("refs/rig/login")).toBe(commit);
  for (const host of [near, far]) expect((await host.rig(["diff", "login"])).stdout).toMatch(/\+one\n.*\+two\n$/s);

  theirs.git("checkout", "-b", "fix", "refs/rig/login");
  const fixed = theirs.commit({ "fix.js": "three\n" });
  await queue.done.perform(reviewer, { id: "login", branch: "fix", directory: theirs.path });
  expect(await arrival(near, SEAT, "login is done")).toContain(fixed.slice(0, 12));
  expect(ours.at("refs/rig/login")).toBe(fixed);
  expect((await near.show("login")).change).toMatchObject({ commit: fixed, base, author: `${SEAT}@far` });
  expect((await near.rig(["diff", "login", "--stat"])).stdout).toContain("3 files, +3 -0");
});

test("a handoff keeps the change, for a pool and across hosts, and the answer reaches whoever first asked", async () => {
  const commit = ours.branch("chain", { chain: "1\n" });
  expect(await sendBranch(near.operator, ours, "chain", SEAT)).toMatchObject({ state: "pending" });
  expect(ours.at("refs/rig/chain")).toBe(commit);
  const { created } = await handOffItem(author, "chain", { to: "dev-pool@app@far" });
  const replica = far.client({ seat: "dev-pool-2@app" });
  const taken = await queue.next.perform(replica, { waitSeconds: 30 });
  const worktree = new Repo(join(far.home, "worktrees", "dev-pool-2@app"));
  expect([taken.qitemId, worktree.at(taken.change.ref)]).toEqual([created.qitemId, commit]);
  worktree.git("merge", taken.change.ref);
  const answer = worktree.commit({ chain: "2\n" });
  await queue.done.perform(replica, { id: taken.qitemId, branch: true, directory: worktree.path });
  await expect.poll(async () => (await near.show("chain")).change.commit).toBe(answer);
  expect(ours.at("refs/rig/chain")).toBe(answer);
});

test("on one host it reaches another repository, and a person gets it in a related one or else in the home", async () => {
  const other = ours.clone(join(near.folder, "other"), "--branch=main");
  const commit = other.branch("local", { local: "1\n" });
  await sendBranch(near.operator, other, "local", SEAT);
  expect(ours.at("refs/rig/local")).toBe(commit);
  const answer = ours.branch("reply", { reply: "1\n" });
  await queue.done.perform(author, { id: "local", branch: true, directory: ours.path });
  expect(other.at("refs/rig/local")).toBe(answer);

  const stranger = Repo.create(join(near.folder, "stranger"));
  await sendBranch(author, other, "related", "human@host@far");
  await sendBranch(author, stranger, "strange", "human@host@far");
  await expect.poll(() => alertsOf(far, "item.question")).toHaveLength(2);
  expect(theirs.at("refs/rig/related")).toBe(commit);
  expect((await far.show("strange")).change.repository).toBe(join(far.home, "commits", "sha1.git"));
  expect(await pathsOf(far.operator, "strange")).toEqual(["README.md"]);

  for (const [id, repo, to, error] of [
    ["unrelated", stranger, `${SEAT}@far`, "unrelated_repository"],
    ["no-repository", other, `${TWO}@far`, "not_a_repository"],
  ]) {
    await sendBranch(author, repo, id, to);
    await arrival(near, SEAT, `${id} is failed`);
    expect((await near.show(id)).result).toMatchObject({ error });
  }
});

test("what cannot be sent is refused by name, and what stays behind is named", async () => {
  const refusal = (more, repo = ours) => sendBranch(author, repo, "refused", SEAT, more).catch((error) => error);
  ours.write({ "README.md": "changed", untracked: "is no matter" });
  expect(await refusal()).toMatchObject({ code: "uncommitted_changes", fields: { files: ["README.md"] } });
  expect(await sendBranch(author, ours, "other-branch", SEAT, { branch: "chain" })).toHaveProperty("change.commit");
  ours.git("checkout", ".");
  const escaped = join(near.folder, "escaped");
  for (const branch of [
    `--output=${escaped}`,
    "--all",
    "main..login",
    "^main",
    "a\nb",
    "HEAD:README.md",
    "nothing",
    "HEAD^@",
  ])
    expect(await refusal({ branch }), branch).toMatchObject({ code: "invalid_argument" });
  expect(await refusal({}, Repo.create(join(near.folder, "new"), { empty: true }))).toHaveProperty(
    "code",
    "invalid_argument",
  );
  expect(await refusal({}, new Repo(near.folder))).toHaveProperty("code", "not_a_repository");
  expect(existsSync(escaped)).toBe(false);
  expect(await sendBranch(author, ours, "main", SEAT)).toMatchObject({ state: "failed" });
  expect(ours.at("refs/rig/main")).toBe("");

  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize 9\n`;
  ours.branch("pointers", { "model.bin": pointer, "vendor/.keep": "" });
  ours.git("update-index", "--add", "--cacheinfo", `160000,${"b".repeat(40)},lib`);
  ours.git("commit", "-m", "Add a submodule");
  ours.git("checkout", "-f", "main");
  const { change } = await sendBranch(author, ours, "pointers", `${SEAT}@far`, { branch: "pointers" });
  expect(change.notSent).toEqual(["lib (submodule)", "model.bin (LFS)"]);
  expect(await arrival(far, SEAT, "handoff: pointers")).toContain("lib (submodule), model.bin (LFS)");
});

test("commits made on the main line itself are shown from where the recipient is", async () => {
  const base = ours.at("refs/heads/main");
  for (const name of ["first", "second"]) ours.commit({ [name]: name });
  await sendBranch(author, ours, "on-main", `${SEAT}@far`);
  await expect.poll(async () => (await near.show("on-main")).change.base).toBe(base);
  expect(await pathsOf(near.operator, "on-main")).toEqual(["first", "second"]);
});

test("nothing that a repository configures runs, and its index, branches and files stay as they are", async () => {
  const commit = ours.branch("inert", { ".gitattributes": "* filter=x=y diff=x\n", inert: "1\n" });
  theirs.branch("work", { ".gitattributes": "* filter=x=y diff=x\n", committed: "1\n" });
  theirs.write({
    ".env": "KEY=secret",
    "README.md": "unstaged\n",
    staged: "1\n",
    "folder/untracked": randomBytes(4).toString("hex"),
  });
  theirs.git("add", "staged");
  const mark = join(near.folder, "ran");
  const program = near.write("program", `#!/bin/sh\necho "$0 $*" >> ${mark}\n`, { mode: 0o755 });
  const keys = ["core.fsmonitor", "diff.external", "diff.x.textconv", "diff.x.command", "core.alternateRefsCommand"];
  keys.push("filter.x=y.clean", "filter.x=y.process", "uploadpack.packObjectsHook");
  for (const repo of [ours, theirs]) {
    utimesSync(join(repo.path, ".gitattributes"), 1, 1);
    for (const hook of ["reference-transaction", "post-index-change", "pre-receive", "post-checkout"]) {
      repo.write({ [`.git/hooks/${hook}`]: readFileSync(program) });
      chmodSync(join(repo.path, ".git/hooks", hook), 0o755);
    }
    for (const key of keys) repo.git("config", key, program);
    repo.git("config", "filter.x=y.required", "true");
  }
  const state = () =>
    [ours, theirs].map((repo) => [
      repo.at("refs/heads"),
      [".git/index", ".git/HEAD", "README.md"].map((name) => statSync(join(repo.path, name)).mtimeMs),
    ]);
  const before = state();

  await sendBranch(author, ours, "inert", `${SEAT}@far`);
  await arrival(far, SEAT, "handoff: inert");
  expect(theirs.at("refs/rig/inert")).toBe(commit);
  expect(await pathsOf(far.operator, "inert")).toContain("inert");
  const { files } = await diff.perform(near.operator, { target: `${SEAT}@far` });
  expect(files.map(({ path }) => path)).toEqual([
    ".gitattributes",
    "README.md",
    "committed",
    "folder/untracked",
    "staged",
  ]);
  expect(files[1].patch).toContain("+unstaged");
  await expect(pathsOf(near.operator, "inert", { host: "far" })).rejects.toMatchObject({ code: "remote_denied" });
  expect(existsSync(mark) && readFileSync(mark, "utf8")).toBe(false);
  expect(state()).toEqual(before);
});

test("a step sends a branch, and a worker sends files and a branch back", async () => {
  const repo = Repo.create(join(near.folder, "worked"));
  const program = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, change } = JSON.parse(line);
    require("child_process").execSync("git branch fixed " + change.commit + "^; echo green > report.txt");
    console.log(JSON.stringify({ id, output: change.commit, attach: ["report.txt"], branch: "fixed" }));
  })`;
  const clone = repo.clone(join(near.folder, "worker"));
  await seatIn(near, "pool", clone, [{ id: "w", runtime: "worker", command: [process.execPath, "-e", program] }]);
  const steps = [{ name: "ask", action: "agent", config: { to: "dev-w@pool", prompt: "Fix it", branch: "HEAD" } }];
  const answer = repo.branch("work", { "flow.yaml": JSON.stringify({ steps }) });
  const commit = repo.commit({ more: "1" });
  await near.json(["run", "flow.yaml"], { cwd: repo.path });
  const [item] = await near.json(["queue", "list", "-a", "--destination", "dev-w@pool"]);
  expect(item).toMatchObject({ result: commit, change: { commit: answer, author: "dev-w@pool@near" } });
  expect([repo.at(item.change.ref), readFileSync(item.attachments[0].path, "utf8")]).toEqual([answer, "green\n"]);
});

test("a seat's tool sends from the seat's own folder, wherever it runs", async () => {
  const repo = Repo.create(join(near.folder, "tooled"));
  const [commit, token] = [repo.branch("own", { own: "1" }), near.write("token", "")];
  const command = ["sh", "-c", `printf %s "$OPENRIG_SEAT_TOKEN" > ${token}; cat`];
  await seatIn(near, "tools", repo, [{ id: "one", runtime: "command", command }]);
  await expect.poll(() => readFileSync(token, "utf8")).not.toBe("");
  const env = { OPENRIG_SESSION_NAME: "dev-one@tools", OPENRIG_SEAT_TOKEN: readFileSync(token, "utf8") };
  const item = { id: "tooled", destination: "human@host", body: "Look", branch: "HEAD" };
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "rig_queue_create", arguments: item } };
  const { stdout } = await near.rig(["mcp", "serve"], { env, cwd: ours.path, input: `${JSON.stringify(call)}\n` });
  expect(stdout).toContain("tooled");
  expect((await near.show("tooled")).change).toMatchObject({ commit, author: "dev-one@tools@near" });
});
