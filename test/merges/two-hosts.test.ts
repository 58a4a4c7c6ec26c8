import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as verbs from "../../src/api/verbs/index.js";
import { rigFile, submissions } from "../seats/support.js";
import { Host } from "../support/host.js";
import { commit, git, Project, write } from "./support.js";

// The laptop has the file and the only repository. The server is the rig's home, and may not be managed once it is up.
let laptop, server, mine, home, worktree;
const SEAT = "dev-far@shop";

beforeAll(async () => {
  [laptop, server] = await Promise.all([Host.start(), Host.start()]);
  await laptop.link(server);
  await server.json(["host", "allow", laptop.id, "manage"]);
  mine = new Project(laptop, "shop", join(laptop.folder, "shop"));
  git(laptop.folder, "init", "-qb", "main", mine.folder);
  const env = { RIGMESH_STUB_LOG: laptop.folder };
  const members = [
    { id: "far", runtime: "stub", worktree: true, host: laptop.id, env },
    { id: "qa", runtime: "stub", worktree: true, env: { RIGMESH_STUB_SCRIPT: "approve" } },
  ];
  const merge = { into: "main", check: "test ! -e x -o ! -e y", approve: "dev-qa@shop" };
  commit(mine.folder, { "a.txt": "a\n", "rig.yaml": rigFile("shop", members, { host: server.id, merge }) });
  await laptop.json(["up", "shop/rig.yaml"]);
  await server.json(["host", "allow", laptop.id, "basic"]);
  worktree = join(laptop.home, "worktrees", SEAT);
  home = join(server.home, "worktrees", "dev-qa@shop");
});
afterAll(() => Promise.all([laptop.destroy(), server.destroy()]));

const submit = () => mine.submit(worktree, { source: SEAT });

test("a seat's change lands at the home with no manage, and its host gets the tip", async () => {
  commit(worktree, { x: "" });
  const landed = await laptop.json(["merge", "--source", SEAT], { cwd: worktree });
  expect(landed).toMatchObject({ state: "landed", host: server.id, approvedBy: `dev-qa@shop@${server.id}` });
  expect(git(home, "rev-parse", "main")).toBe(landed.landedCommit);
  await expect
    .poll(() => mine.git("for-each-ref", "--format=%(objectname)", "refs/rig/main"))
    .toBe(landed.landedCommit);
  await expect.poll(() => submissions(laptop.folder, SEAT).join()).toContain("has landed");
  expect(existsSync(join(mine.folder, "x"))).toBe(false);
});

test("the person needs manage to submit, and pulls what has landed without losing their work", async () => {
  const own = mine.change({ own: "" });
  expect(await laptop.refusal(["merge"], { cwd: own })).toMatchObject({ error: "remote_denied" });
  write(mine.folder, { x: "mine\n", "a.txt": "edited\n" });
  expect(await laptop.refusal(["merge", "pull"], { cwd: mine.folder })).toMatchObject({ files: ["x"] });
  mine.git("clean", "-fq");
  expect(await laptop.json(["merge", "pull"], { cwd: mine.folder })).toMatchObject({ into: "main", commits: 2 });
  expect([mine.git("rev-parse", "main"), mine.git("status", "--porcelain")]).toEqual([
    git(home, "rev-parse", "main"),
    "M a.txt",
  ]);
});

test("a change waits for a home that is away, and comes back across the link with its log and the tip", async () => {
  git(worktree, "reset", "-q", "--hard", "HEAD~");
  commit(worktree, { y: "" });
  await server.kill();
  const entry = await submit();
  expect(await mine.entry(entry)).toMatchObject({ state: "sending" });
  await server.start();
  const { nextItem } = await mine.reaches(entry, "returned");
  await expect.poll(() => submissions(laptop.folder, SEAT).join()).toContain(nextItem);
  const { change, attachments } = await mine.item(nextItem);
  expect([change.commit, readFileSync(attachments[0].path, "utf8")]).toEqual([
    git(home, "rev-parse", "main"),
    expect.stringContaining("$ test"),
  ]);

  git(worktree, "merge", "-q", "--no-edit", change.ref);
  git(worktree, "rm", "-q", "y");
  commit(worktree, { z: "" });
  // The home's operator names the seat, whose commits are on the other host.
  const landed = await verbs.merge.perform(server.client(), { what: SEAT });
  expect(landed).toMatchObject({
    state: "landed",
    author: `${SEAT}@${laptop.id}`,
    submitter: `human@host@${server.id}`,
  });
});

test("an item's change is its maker's, whoever submits it, and a person with manage submits their own", async () => {
  await server.json(["host", "allow", laptop.id, "manage"]);
  commit(worktree, { carried: "" });
  const create = ["queue", "create", "--destination", "human@host", "--host", server.id, "--body", "Land it."];
  const { qitemId } = await laptop.json([...create, "--branch", "--source", SEAT], { cwd: worktree });
  await expect.poll(async () => JSON.stringify(await server.json(["inbox"]))).toContain(qitemId);
  expect(await server.json(["merge", qitemId])).toMatchObject({ author: `${SEAT}@${laptop.id}`, item: qitemId });
  expect(git(home, "log", "-1", "--format=%B", "main")).toContain(`Rig-Seat: ${SEAT}\nRig-Item: ${qitemId}`);

  const own = await laptop.json(["merge", "--host", server.id], { cwd: mine.change({ later: "" }) });
  expect(own).toMatchObject({ rig: "shop", landedCommit: git(home, "rev-parse", "main") });
});
