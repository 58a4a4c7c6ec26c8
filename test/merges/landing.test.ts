import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import * as verbs from "../../src/api/verbs/index.js";
import { readIfThere, rigFile, running, submissions } from "../seats/support.js";
import { changeItem, createItem } from "../support/calls.js";
import { Host } from "../support/host.js";
import { commit, git, Project, write } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const read = (project, file) => readFileSync(join(project.folder, file), "utf8");
/** A check that holds until the test makes the file `gate`. */
const gated = (gate) => `until [ -e ${join(host.folder, gate)} ]; do sleep 0.05; done`;

describe.concurrent("the queue", () => {
  test("lands a seat's work with its trailers, and tells the seat, the digest and the metrics", async ({ expect }) => {
    const env = { RIGMESH_STUB_SCRIPT: "commit notes.txt then merge then finish" };
    const shop = await Project.up(host, "shop", {}, { members: [{ id: "a", runtime: "stub", worktree: true, env }] });
    const { qitemId } = await host.json(["queue", "create", "--destination", "dev-a@shop", "--body", "Write."]);
    await expect.poll(() => submissions(host.folder, "dev-a@shop").join()).toContain("has landed on main");
    expect([read(shop, "notes.txt"), shop.git("status", "--porcelain")]).toEqual([`${qitemId}\n`, ""]);
    expect(shop.git("log", "-1", "--format=%(trailers)")).toContain(`Rig-Seat: dev-a@shop\nRig-Item: ${qitemId}\n`);

    const again = await host.rig(["merge", "dev-a@shop"]);
    expect([again.code, again.stdout, shop.landings().length]).toEqual([0, expect.stringContaining("already"), 1]);
    expect((await host.rig(["merge", "ls", "--rig", "shop"])).stdout).toMatch(/landed .* dev-a@shop.*Work on/);
    const { lines } = (await verbs.digest.perform(shop.client, {})).finished;
    expect(lines.filter(({ text }) => text.includes(`Work on ${qitemId}`))[0]).toMatchObject({ noun: "merge" });
    expect(await (await fetch(`${host.url}/metrics`)).text()).toMatch(/rig_merges_total\{outcome="landed"\} [1-9]/);
  });

  test("names the item that a seat holds, and guesses none of two", async ({ expect }) => {
    const two = await Project.up(host, "two");
    const seat = host.client({ seat: "dev-a@two" });
    const hold = async (id) => {
      await createItem(two.client, { id, destination: "dev-a@two", body: "Work.", noNudge: true });
      await changeItem(seat, id, { verb: "claim" });
    };
    const itemOf = async (file, more) => (await two.submit(two.change({ [file]: "" }), more)).item;
    await hold("older");
    expect(await itemOf("x")).toBe("older");
    await hold("newer");
    expect([await itemOf("y"), await itemOf("z", { item: "older" })]).toEqual([undefined, "older"]);
    await expect(itemOf("w", { item: "unknown" })).rejects.toMatchObject({ code: "qitem_not_found" });
  });

  test("returns what fails only together, and a conflict, and goes on in order", async ({ expect }) => {
    const check = `${gated("pair-gate")}; echo "key $API_TOKEN"; test ! -e x -o ! -e y; test ! -e built.local; touch built.local`;
    const pair = await Project.up(host, "pair", { check }, { env: { API_TOKEN: "sk-1234567890abcdef" } });
    const folders = [{ x: "", "a.txt": "one\n" }, { y: "" }, { "a.txt": "two\n" }, { z: "" }].map((f) =>
      pair.change(f),
    );
    const entries = [];
    for (const folder of folders) entries.push(await pair.submit(folder));
    expect((await pair.submit(folders[1])).id).toBe(entries[1].id);
    host.write("pair-gate", "");
    await pair.reaches(entries[3], "landed");
    expect(pair.landings()).toEqual([entries[0].id, entries[3].id]);

    const [first, failed, conflicted] = await Promise.all(entries.map((each) => pair.entry(each)));
    expect([failed.error, conflicted.error]).toEqual(["check_failed", "merge_conflict"]);
    const [log, conflict] = await Promise.all([failed, conflicted].map(({ nextItem }) => pair.item(nextItem)));
    expect(log).toMatchObject({ destinationSession: "dev-a@pair", change: { commit: first.landedCommit } });
    expect(readFileSync(log.attachments[0].path, "utf8")).toMatch(/^key (?!sk-1234567890abcdef)/m);
    expect(readFileSync(conflict.attachments[0].path, "utf8")).toMatch(/^<{7}.*\none\n={7}\ntwo\n/);
    expect(await pair.alerts(failed.id)).toEqual([]);

    expect(await host.refusal(["merge", "--rig", "pair"], { cwd: folders[2] })).toMatchObject({
      error: "merge_conflict",
    });
    await host.json(["queue", "update", log.qitemId, "--state", "failed", "--note", "No idea."]);
    expect(JSON.stringify(await host.json(["inbox"]))).toContain("Nobody is working on a change");
  });

  test("ends a check that hangs with all that it started, and gives the person a change whose author has gone", async ({
    expect,
  }) => {
    const pid = join(host.folder, "hung.pid");
    const slow = await Project.up(host, "slow", { check: `sleep 600 & echo $! > ${pid}; wait`, timeout: "1s" });
    const entry = await slow.submit(slow.change({ x: "" }), { source: "dev-gone@slow" });
    const { reason, nextItem } = await slow.reaches(entry, "returned");
    expect([reason, running(Number(readIfThere(pid)))]).toEqual([expect.stringContaining("did not finish"), false]);
    expect(await slow.alert(nextItem)).toMatchObject({ code: "item.question" });
  });

  test("waits for uncommitted, untracked and ignored work, touches none, and lets other changes pass", async ({
    expect,
  }) => {
    const mine = await Project.up(host, "mine");
    const blocked = [{ "a.txt": "new\n" }, { "c.txt": "new\n" }, { "d.local": "new\n" }].map((f) => mine.change(f));
    const own = { "a.txt": "mine\n", "c.txt": "mine\n", "d.local": "mine\n", "b.txt": "staged\n" };
    write(mine.folder, own);
    mine.git("add", "b.txt");
    mine.git("config", "merge.autoStash", "true");
    const entries = [];
    for (const folder of blocked) entries.push(await mine.submit(folder));
    await mine.land({ free: "" });
    const alerts = await Promise.all(entries.map(({ id }) => mine.alert(id)));
    expect(alerts.map(({ code, detail }) => [code, /: (\w\.\w+)\./.exec(detail)?.[1]])).toEqual(
      ["a.txt", "c.txt", "d.local"].map((file) => ["merge.waiting", file]),
    );
    expect(Object.keys(own).map((file) => read(mine, file))).toEqual(Object.values(own));

    await mine.answer(alerts[2], "cancel");
    await mine.reaches(entries[2], "canceled");
    mine.git("checkout", "a.txt");
    rmSync(join(mine.folder, "c.txt"));
    await mine.answer(alerts[0], "retry").catch((error) => expect(error.code).toBe("alert_gone"));
    for (const entry of entries.slice(0, 2)) await mine.reaches(entry, "landed");
    expect([mine.git("status", "--porcelain"), read(mine, "d.local")]).toEqual(["M  b.txt", "mine\n"]);
    expect((await Promise.all(entries.map(({ id }) => mine.alerts(id)))).flat()).toEqual([]);
  });

  test("does not bring back a file that the person has deleted", async ({ expect }) => {
    const less = await Project.up(host, "less");
    const folder = less.change({ "a.txt": "new\n" });
    rmSync(join(less.folder, "a.txt"));
    const { detail } = await less.alert((await less.submit(folder)).id);
    expect([detail, less.git("status", "--porcelain")]).toEqual([expect.stringContaining("a.txt"), "D a.txt"]);
  });

  test("checks again on a commit that the person makes meanwhile, and waits out their rebase", async ({ expect }) => {
    const seen = join(host.folder, "seen");
    const busy = await Project.up(host, "busy", { check: `ls | xargs >> ${seen}; ${gated("busy-gate")}` });
    const entry = await busy.submit(busy.change({ x: "" }));
    await expect.poll(() => readIfThere(seen)).not.toBe("");
    commit(busy.folder, { own: "" });
    busy.git("-c", "sequence.editor=echo break >>", "rebase", "-i", "HEAD~");
    host.write("busy-gate", "");
    const alert = await busy.alert(entry.id);
    expect(alert.detail).toContain("A rebase of main");
    busy.git("rebase", "--continue");
    await busy.reaches(entry, "landed");
    expect([readIfThere(seen), busy.git("status", "--porcelain")]).toEqual(["a.txt b.txt x\na.txt b.txt own x\n", ""]);
  });

  test("follows the branch to a linked worktree or to none, and waits while it or its repository is missing", async ({
    expect,
  }) => {
    const far = await Project.up(host, "far", { check: gated("far-gate") });
    const linked = join(host.folder, "far-linked");
    const change = far.change({ x: "" });
    far.git("switch", "-qc", "other");
    far.git("worktree", "add", "-q", linked, "main");
    const entry = await far.reaches(await far.submit(change), "checking");
    far.git("branch", "-m", "main", "renamed");
    host.write("far-gate", "");
    expect((await far.alert(entry.id)).detail).toContain("no branch main");
    await expect(far.submit(change, { source: undefined })).rejects.toMatchObject({ code: "branch_not_found" });
    renameSync(far.folder, `${far.folder}-moved`);
    await expect.poll(async () => (await far.entry(entry)).reason).toContain("not in a git repository");
    renameSync(`${far.folder}-moved`, far.folder);
    far.git("branch", "-m", "renamed", "main");
    await far.reaches(entry, "landed");
    expect([existsSync(join(linked, "x")), existsSync(join(far.folder, "x"))]).toEqual([true, false]);
    git(linked, "switch", "-q", "--detach");
    await far.land({ y: "" });
    expect([far.landings().length, git(linked, "status", "--porcelain")]).toEqual([2, ""]);
  });

  test("works from a subfolder of a repository that wants signatures, and is refused without its branch", async ({
    expect,
  }) => {
    const deep = await Project.up(host, "deep");
    commit(deep.folder, { "app/c.txt": "c\n" });
    deep.git("config", "merge.verifySignatures", "true");
    const up = (cwd, into) => [
      "up",
      host.write("deep.yaml", rigFile("deep", [{ id: "a", runtime: "stub", cwd }], { merge: { into } })),
    ];
    expect((await host.refusal(up("deep/app", "master"))).error).toBe("branch_not_found");
    expect((await host.refusal(up(".", "HEAD"))).error).toBe("not_a_repository");
    await host.json(up("deep/app", "main"));
    const claim = () => verbs.queue.next.perform(deep.client, { source: "dev-a@deep" });
    await verbs.queue.create.perform(deep.client, { id: "first", destination: "dev-a@deep", body: "Write." });
    await claim();
    const late = deep.change({ "a.txt": "two\n", "app/c.txt": "two\n" });
    await deep.land({ "a.txt": "one\n", "app/c.txt": "one\n" });
    const { reason, nextItem } = await deep.reaches(await deep.submit(late), "returned");
    expect(reason).toContain("in a.txt, app/c.txt.");
    expect((await deep.item(nextItem)).attachments.map(({ name }) => name)).toEqual(["a.txt", "app_c.txt"]);
    await expect.poll(claim).toMatchObject({ qitemId: nextItem });
    expect((await deep.land({ z: "" })).item).toBe("first");
  });

  test("returns a change whose submodule cannot be fetched, and leaves nothing of a check in one", async ({
    expect,
  }) => {
    const nest = await Project.up(host, "nest", { check: "test ! -e lib/built; touch lib/built" });
    const lib = join(host.folder, "nest-lib");
    git(host.folder, "clone", "-q", nest.folder, lib);
    await host.json(["up", nest.file], { env: { GIT_ALLOW_PROTOCOL: "file" } });
    nest.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", lib, "lib");
    nest.git("commit", "-qm", "Add lib");
    const folder = nest.change({ x: "" });
    await nest.land({ y: "" });
    await nest.land({ z: "" });
    git(folder, "update-index", "--cacheinfo", `160000,${"1".repeat(40)},lib`);
    git(folder, "commit", "-qm", "Use a commit that was never pushed");
    const { error, reason } = await nest.reaches(await nest.submit(folder), "returned");
    expect([error, reason]).toEqual(["check_failed", expect.stringContaining("could not be checked out")]);
  });

  test("pushes, never by force, and a refused push is an alert that holds up nothing", async ({ expect }) => {
    const out = await Project.up(host, "out", { push: "origin" });
    const origin = join(host.folder, "origin.git");
    out.git("clone", "-q", "--bare", ".", origin);
    out.git("remote", "add", "origin", origin);
    const { landedCommit } = await out.land({ x: "" });
    expect(git(origin, "rev-parse", "main")).toBe(landedCommit);
    const theirs = out.change({ theirs: "" });
    git(theirs, "push", "-q", "origin", "HEAD:main");
    expect((await out.land({ y: "" })).reason).toContain("could not be pushed");
    const alert = await out.alert("out:main");
    expect([alert.code, git(origin, "rev-parse", "main")]).toEqual([
      "merge.unpushed",
      git(theirs, "rev-parse", "HEAD"),
    ]);
    out.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main");
    await out.answer(alert, "retry");
    expect([git(origin, "rev-parse", "main"), await out.alerts("out:main")]).toEqual([
      out.git("rev-parse", "main"),
      [],
    ]);
  });

  test("gives the person what is open when its rig is deleted, and takes its worktree away", async ({ expect }) => {
    const gone = await Project.up(host, "gone", { check: "sleep 600" });
    const entry = await gone.reaches(await gone.submit(gone.change({ x: "" })), "checking");
    await host.json(["down", "gone", "--delete"]);
    await gone.alert((await gone.reaches(entry, "returned")).nextItem);
    await expect.poll(() => gone.git("worktree", "list")).not.toContain(host.home);
  });

  test("offers its tool only to a rig that has it, and refuses a file that would land changes unchecked", async ({
    expect,
  }) => {
    await Project.up(host, "tools");
    const bare = host.write("bare.yaml", rigFile("bare", [{ id: "a", runtime: "terminal" }]));
    await host.json(["up", bare]);
    const input = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" })}\n`;
    const offered = async (seat) => {
      const { stdout } = await host.rig(["mcp", "serve"], { input, env: { OPENRIG_SESSION_NAME: seat } });
      return stdout.includes('"rig_merge"');
    };
    expect(await Promise.all(["dev-a@tools", "dev-a@bare"].map(offered))).toEqual([true, false]);
    const typo = host.write(
      "typo.yaml",
      rigFile("typo", [{ id: "a", runtime: "stub" }], { merge: { into: "main", chek: "x" } }),
    );
    expect((await host.rig(["validate", typo])).code).toBe(1);
  });
});

describe.concurrent("approval", () => {
  test("by a person shows the diff, is of that commit, and a no goes back with its reason", async ({ expect }) => {
    const ask = await Project.up(host, "ask", { approve: "human@host" });
    const folder = ask.change({ "a.txt": "approved\n" });
    await expect(ask.submit(folder, { source: undefined, rig: "ask" })).rejects.toMatchObject({
      code: "merge_declined",
    });
    const first = await ask.reaches(await ask.submit(folder), "approving");
    commit(folder, { "a.txt": "later\n" });
    const alert = await ask.alert(first.nextItem);
    expect(alert.body).toContain("-a\n+approved");
    const itself = { id: first.nextItem, result: "yes", source: "dev-a@ask" };
    await expect(verbs.queue.done.perform(ask.client, itself)).rejects.toThrow();
    await ask.answer(alert, "approve");
    await ask.reaches(first, "landed");
    expect(read(ask, "a.txt")).toBe("approved\n");
    expect(await ask.submit(ask.folder, { detach: false })).toMatchObject({ state: "landed", landedCommit: undefined });

    const second = await ask.reaches(await ask.submit(folder), "approving");
    await ask.answer(await ask.alert(second.nextItem), "reject", "Too late.");
    const { nextItem } = await ask.reaches(second, "returned");
    expect(await ask.item(nextItem)).toMatchObject({
      destinationSession: "dev-a@ask",
      body: expect.stringContaining("Too late."),
    });
  });

  test("by a pool is never its author's, also through a handoff, and needs a yes or a no", async ({ expect }) => {
    const members = [{ id: "w", runtime: "stub", replicas: 2 }];
    const pool = await Project.up(host, "pool", { approve: "dev-w@pool" }, { members });
    const [author, other] = ["dev-w-1@pool", "dev-w-2@pool"];
    const done = (id, source, result) => verbs.queue.done.perform(pool.client, { id, source, result });
    const asked = async (files) => pool.reaches(await pool.submit(pool.change(files), { source: author }), "approving");

    const first = await asked({ x: "" });
    await expect
      .poll(() => pool.item(first.nextItem))
      .toMatchObject({ destinationSession: other, change: { commit: first.commit } });
    await expect(done(first.nextItem, other)).rejects.toMatchObject({ code: "schema_mismatch" });
    await done(first.nextItem, other, "yes");
    await pool.reaches(first, "landed");

    const second = await asked({ y: "" });
    await host.json(["queue", "handoff", second.nextItem, "--to", author, "--source", other]);
    await expect
      .poll(() =>
        verbs.queue.next
          .perform(pool.client, { source: author })
          .then((item) => item && done(item.qitemId, author, "yes")),
      )
      .toBeTruthy();
    await expect
      .poll(() => pool.entry(second))
      .toMatchObject({ state: "approving", approver: `human@host@${host.id}` });
    expect(pool.landings()).toEqual([first.id]);
  });

  test("that is refused ten times in a row sends the next change to the person", async ({ expect }) => {
    const members = [
      { id: "a", runtime: "stub" },
      { id: "qa", runtime: "stub", env: { RIGMESH_STUB_SCRIPT: "reject" } },
    ];
    const loop = await Project.up(host, "loop", { approve: "dev-qa@loop" }, { members });
    const folder = loop.change({ x: "" });
    const owners = [];
    for (let round = 0; round <= 10; round++) {
      const { nextItem } = await loop.submit(folder, { detach: false });
      owners.push((await loop.item(nextItem)).destinationSession);
    }
    expect(owners).toEqual([...Array(10).fill("dev-a@loop"), "human@host"]);
  });

  test("does not have a seat that waits for it reminded of its item", async ({ expect }) => {
    const env = { RIGMESH_STUB_SCRIPT: "commit then merge\nshow" };
    const supervise = { idle_after: "1s" };
    const members = [
      { id: "a", runtime: "stub", worktree: true, env, supervise },
      { id: "qa", runtime: "stub", supervise },
    ];
    const calm = await Project.up(host, "calm", { approve: "dev-qa@calm" }, { members });
    await calm.submit(calm.change({ x: "" }), { source: "dev-qa@calm" });
    const { qitemId } = await host.json(["queue", "create", "--destination", "dev-a@calm", "--body", "Write."]);
    const submitted = async () =>
      (await verbs.merges.list.perform(calm.client, { rig: "calm" })).find(({ item }) => item === qitemId);
    await expect.poll(submitted).toMatchObject({ state: "approving" });
    const { nextItem } = await submitted();
    // The approver forgets, and is found out although it waits for a merge of its own. The author is left alone meanwhile.
    expect(await calm.alert(nextItem)).toMatchObject({ code: "item.stuck" });
    expect((await calm.item(qitemId)).progress).toMatchObject({
      state: "waiting",
      reason: expect.stringContaining("a merge"),
    });
    expect(submissions(host.folder, "dev-a@calm")).toHaveLength(1);
  });
});
