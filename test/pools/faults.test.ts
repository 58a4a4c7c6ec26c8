import { afterAll, beforeAll, expect, test } from "vitest";
import * as verbs from "../../src/api/verbs/index.js";
import { commit } from "../merges/support.js";
import { cloneOn, git, linkIs } from "../spanning/support.js";
import { chatHistory, postToChat, send } from "../support/calls.js";
import { arrival, received } from "../support/seats.js";
import { settled, startHosts, upRig } from "./support.js";

const POOL = "dev-impl@shop";
const [AT_HOME, AWAY] = ["dev-impl-1@shop", "dev-impl-2@shop"];
const WORKER = `require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, input } = JSON.parse(line);
  if (input === "die") process.exit(1);
  console.log(JSON.stringify({ id, output: input.length }));
})`;
let laptop;
let home;
let far;
let hosts;

const script = (...lines) => ({ RIGMESH_STUB_SCRIPT: lines.join("\n") });

beforeAll(async () => {
  // The far host's day is not the home's.
  const options = { home: { env: { TZ: "UTC" } }, far: { env: { TZ: "Asia/Kolkata" } } };
  hosts = await startHosts(["laptop", "home", "far"], options);
  [laptop, home, far] = hosts;
  const supervise = { idle_after: "1s" };
  await upRig(
    laptop,
    "shop",
    [
      { id: "impl", replicas: 2, host: ["home", "far"] },
      { id: "count", replicas: 2, host: "far", runtime: "worker", command: [process.execPath, "-e", WORKER] },
      { id: "agent", replicas: 2, host: ["home", "far"], supervise, env: script("claim work") },
      { id: "lazy", replicas: 2, host: "far", supervise },
      {
        id: "tired",
        replicas: 2,
        host: "far",
        account: "plan",
        supervise: { fallback: AT_HOME },
        env: script("limit 3600000"),
      },
    ],
    { host: "home", schedules: [{ id: "daily", every: "1d", to: AWAY, body: "daily" }] },
  );
  await settled(hosts);
});
afterAll(() => Promise.all(hosts.map((host) => host.destroy())));

test("workers on another host take a pool's items, and one that kills them fails after three attempts", async () => {
  const ids = Array.from({ length: 20 }, (_, index) => `count-${index}`);
  await Promise.all([...ids, "die"].map((id) => laptop.create(id, "dev-count@shop")));
  for (const id of ids) await laptop.shows(id, { state: "done", result: id.length, attempt: 1 });
  await laptop.shows("die", { state: "failed", closureReason: "out-of-attempts", attempt: 3 });
});

test("supervision offers items to idle replicas on each host, reminds one there, and falls back for it", async () => {
  for (const id of ["agent-1", "agent-2"]) await laptop.create(id, "dev-agent@shop");
  await laptop.create("ignored", "dev-lazy@shop");
  await laptop.create("limited", "dev-tired@shop");
  for (const id of ["agent-1", "agent-2"]) await laptop.shows(id, { progress: { state: "working" } });
  const owners = await Promise.all(["agent-1", "agent-2"].map(async (id) => (await home.show(id)).host));
  expect(owners.sort()).toEqual(["far", "home"]);

  await laptop.shows("limited", { state: "handed-off", handedOffTo: AT_HOME });
  await home.change(AT_HOME, (await home.next(AT_HOME)).qitemId, "done", { resultJson: "7" });
  await laptop.shows("limited", { result: 7 });

  await expect.poll(() => home.alerts("item.stuck")).toMatchObject([{ subject: "ignored" }]);
  const prompts = () => [1, 2].map((replica) => received(far, `dev-lazy-${replica}@shop`).length).sort();
  expect(prompts()).toEqual([1, 2]);
  await laptop.change(undefined, "ignored", "update", { state: "canceled" });
  await expect.poll(() => home.alerts("item.stuck")).toEqual([]);
});

test("a change follows the item from a third host to the replica's, and the answer's goes back", async () => {
  const project = `${laptop.folder}/shop`;
  git(project, "checkout", "-qb", "asked");
  const asked = commit(project, { "asked.txt": "asked\n" });
  await laptop.json(["queue", "create", "--id", "review", "--destination", POOL, "--body", "x", "--branch"], {
    cwd: project,
  });
  expect(await far.next(AWAY, { waitMs: 30_000 })).toMatchObject({ qitemId: "review", change: { commit: asked } });
  const clone = cloneOn(far, "shop");
  git(clone, "checkout", "-qb", "answer", "refs/rig/review");
  const answer = commit(clone, { "answer.txt": "answer\n" });
  await far.json(["queue", "done", "review", "--branch", "--source", AWAY], { cwd: clone });
  await laptop.shows("review", { state: "done" });
  expect(git(project, "rev-parse", "refs/rig/review")).toBe(answer);
});

test("a schedule fires at the home alone, for a seat on another host", async () => {
  expect(await far.json(["schedule", "ls"])).toEqual([]);
  const { id } = await home.json(["schedule", "run", "daily"]);
  await arrival(far, AWAY, id);
  await far.change(AWAY, id, "done");
});

test("one budget counts every host's seats, holds them all, and is raised at the home", async () => {
  const spender = (id, host) => ({ id, host, supervise: {}, env: script("spend 600") });
  await upRig(laptop, "capped", [spender("a", "home"), spender("b", "far")], {
    host: "home",
    budget: { tokens_per_day: 1000 },
  });
  for (const seat of ["dev-a@capped", "dev-b@capped"]) await send(laptop.as(), seat, "spend");
  await expect.poll(() => home.alerts("budget.reached")).toMatchObject([{ subject: "capped" }]);
  await settled(hosts);
  for (const seat of ["dev-a@capped", "dev-b@capped"])
    expect(await send(laptop.as(), seat, "more")).toMatchObject({ status: "held" });
  expect(await far.alerts("budget.reached")).toEqual([]);
  for (const by of ["rig", "model"])
    expect((await verbs.usage.perform(laptop.as(), { by })).rows).toMatchObject([{ inputTokens: 1200 }]);

  const [{ id }] = await home.alerts("budget.reached");
  await verbs.answer.perform(home.as(), { id, choice: "raise", text: "9000" });
  await Promise.all([arrival(home, "dev-a@capped", "more"), arrival(far, "dev-b@capped", "more")]);
});

test("while the home is away a replica finishes what it has, gives back, and posts", async () => {
  for (const id of ["kept", "given-back"]) {
    await laptop.create(id, POOL);
    await far.next(AWAY);
  }
  await home.kill();
  await linkIs(far, home, "down");
  await far.change(AWAY, "kept", "done");
  await far.change(AWAY, "given-back", "unclaim");
  expect(await far.next(AWAY)).toBeUndefined();
  expect(await postToChat(far.as(AWAY), "shop", "meanwhile")).toMatchObject({ queued: true });
  expect(await far.rig(["usage"])).toMatchObject({ code: 3, stdout: expect.stringContaining("leaves out home,") });
  await home.start();
  await laptop.shows("kept", { state: "done" });
  expect(await home.next(AT_HOME, { waitMs: 30_000 })).toMatchObject({ qitemId: "given-back", attempt: 2 });
  await home.change(AT_HOME, "given-back", "done");
  await settled(hosts);
  expect((await chatHistory(laptop.as(), "shop")).lines).toMatchObject([{ body: "meanwhile" }]);
});

test("a rig's pool, chatroom and schedules go with its home", async () => {
  const schedules = [{ id: "daily", every: "1d", to: "dev-impl@mobile", body: "daily" }];
  await upRig(laptop, "mobile", [{ id: "impl", replicas: 2 }], { schedules });
  const posted = await postToChat(laptop.as(), "mobile", "before");
  for (const id of ["held", "older", "newer"]) await laptop.create(id, "dev-impl@mobile");
  await laptop.next("dev-impl-1@mobile");
  const [{ next }] = await laptop.json(["schedule", "ls"]);
  await laptop.json(["move", "mobile", "--to", "far"]);

  expect((await chatHistory(far.as(), "mobile")).lines).toEqual([posted]);
  await postToChat(laptop.as(), "mobile", "after");
  expect((await chatHistory(far.as(), "mobile", { after: posted.cursor })).lines).toMatchObject([{ body: "after" }]);
  expect(await far.json(["schedule", "ls"])).toMatchObject([{ next }]);
  expect(await laptop.json(["schedule", "ls"])).toEqual([]);
  await far.change("dev-impl-1@mobile", "held", "done", { attempt: 1 });
  for (const id of ["older", "newer"]) {
    expect(await far.next("dev-impl-2@mobile", { waitMs: 30_000 })).toMatchObject({ qitemId: id });
    await far.change("dev-impl-2@mobile", id, "done");
  }
  for (const id of ["held", "older", "newer"]) await laptop.shows(id, { state: "done", host: "far" });
});

async function restore(host, file) {
  await host.stop();
  await host.json(["backup", "restore", file]);
  await host.start();
}

test("a restored home gives out no item that it has lent since the backup", async () => {
  for (const id of ["lent", "finished", "left"]) await laptop.create(id, POOL);
  const file = `${home.folder}/home.gz`;
  await home.json(["backup", file]);
  for (const id of ["lent", "finished"]) await far.change(AWAY, id, "claim");
  await far.change(AWAY, "finished", "done");
  await settled(hosts);
  await far.stop();
  await restore(home, file);
  expect(await home.next(AT_HOME)).toBeUndefined();
  await expect(home.change(AT_HOME, "lent", "claim")).rejects.toMatchObject({ code: "qitem_not_claimable" });
  await far.start();
  await home.shows("lent", { state: "in-progress", claimedBy: AWAY, host: "far" });
  await home.shows("finished", { state: "done" });
  expect(await home.next(AT_HOME, { waitMs: 30_000 })).toMatchObject({ qitemId: "left" });
  await Promise.all([far.change(AWAY, "lent", "done"), home.change(AT_HOME, "left", "done")]);
  for (const id of ["lent", "finished", "left"]) await laptop.shows(id, { state: "done" });
});

test("nor one that was blocked in the backup, when its wait ends before the other hosts have answered", async () => {
  await home.create("first", "human@host");
  await home.create("in-turn", POOL, { after: ["first"] });
  for (const id of ["unblocked", "not-lent"]) {
    await home.create(id, POOL);
    await home.change(undefined, id, "update", { blockedOn: "external:a review" });
  }
  await home.create("claimed", POOL);
  await home.change(AT_HOME, "claimed", "claim");
  await home.change(AT_HOME, "claimed", "block", { blockedOn: "external:a build" });
  const file = `${home.folder}/blocked.gz`;
  await home.json(["backup", file]);
  const endWaits = async () => {
    await home.change(undefined, "first", "done", { note: "Go on." });
    await home.change(undefined, "unblocked", "update", { state: "pending" });
  };
  await endWaits();
  for (const id of ["in-turn", "unblocked"]) await far.change(AWAY, id, "claim");
  await settled(hosts);
  await far.stop();
  await restore(home, file);
  await endWaits();
  await home.change(undefined, "not-lent", "update", { state: "pending" });
  expect(await home.next(AT_HOME)).toBeUndefined();
  const refused = { code: "qitem_not_claimable" };
  await expect(home.change(AT_HOME, "claimed", "done")).rejects.toMatchObject(refused);
  const handoff = verbs.queue.handoff.perform(home.client({ seat: AT_HOME }), { id: "claimed", to: "human@host" });
  await expect(handoff).rejects.toMatchObject(refused);
  await far.start();
  await settled(hosts);
  await home.change(AT_HOME, "claimed", "done");
  for (const id of ["in-turn", "unblocked"])
    await home.shows(id, { state: "in-progress", claimedBy: AWAY, host: "far" });
  expect(await home.next(AT_HOME, { waitMs: 30_000 })).toMatchObject({ qitemId: "not-lent" });
  await home.change(AT_HOME, "not-lent", "done");
  for (const id of ["in-turn", "unblocked"]) await far.change(AWAY, id, "done");
  await settled(hosts);
});

test("a restored replica's host gives up what it had given back, and the home takes back what that host lost", async () => {
  for (const id of ["returned", "forgotten"]) await laptop.create(id, POOL);
  await far.change(AWAY, "returned", "claim");
  const file = `${far.folder}/far.gz`;
  await far.json(["backup", file]);
  await far.change(AWAY, "returned", "unclaim");
  await far.change(AWAY, "forgotten", "claim");
  expect(await home.next(AT_HOME, { waitMs: 30_000 })).toMatchObject({ qitemId: "returned" });
  await settled(hosts);
  await restore(far, file);
  await expect(far.change(AWAY, "returned", "done", { attempt: 1 })).rejects.toThrow();
  expect(await home.next(AT_HOME, { waitMs: 30_000 })).toMatchObject({ qitemId: "forgotten" });
  await far.shows("returned", { state: "in-progress", claimedBy: AT_HOME, host: "home" });
  for (const id of ["returned", "forgotten"]) await home.change(AT_HOME, id, "done");
  for (const id of ["returned", "forgotten"]) await laptop.shows(id, { state: "done" });
});

test("a host that stays away is in an alert, and once it is removed a person gives its item back to the pool", async () => {
  await settled(hosts);
  for (const id of ["stranded", "called-off"]) {
    await laptop.create(id, POOL);
    await far.change(AWAY, id, "claim");
  }
  await laptop.change(undefined, "called-off", "update", { state: "canceled" });
  await far.shows("called-off", { state: "canceled" });
  await far.kill();
  await expect.poll(() => home.alerts("host.down")).toMatchObject([{ subject: "far" }]);
  expect(await home.next(AT_HOME)).toBeUndefined();
  await home.json(["host", "rm", "far", "--force"]);
  const { id } = (await home.alerts("item.orphaned")).find(({ subject }) => subject === "stranded");
  await verbs.answer.perform(home.as(), { id, choice: "reassign", text: POOL });
  await home.change(AT_HOME, (await home.next(AT_HOME)).qitemId, "done", { resultJson: "1" });
  await laptop.shows("stranded", { result: 1 });
});
