import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { queue } from "../../src/api/verbs/index.js";
import { alertsOn, answer } from "../alerts/support.js";
import { readIfThere, rigFile } from "../seats/support.js";
import { changeItem, createItem, send } from "../support/calls.js";
import { as, startLoggingHost, upStubs } from "../support/seats.js";
import {
  agent,
  alertOn,
  arrival,
  bodies,
  cleared,
  clientOf,
  eventsOf,
  give,
  itemOn,
  reaches,
  seatOn,
  shows,
  until,
} from "./support.js";

let a;
let b;
const QUICK = { idle_after: "1s" };

beforeAll(async () => {
  [a, b] = await Promise.all([startLoggingHost(), startLoggingHost()]);
  await a.link(b);
  await a.json(["host", "allow", b.id, "manage"]);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

describe.concurrent("a supervised seat", () => {
  test("that forgets its item is reminded once; then the item is stuck, and its source on another host is told", async () => {
    const seat = "dev-f@forget";
    await Promise.all([
      upStubs(a, "forget", [agent("f", ["forget", "show", "finish"], QUICK)]),
      upStubs(b, "ask", ["s"]),
    ]);
    const wish = { destination: seat, host: a.id, body: "Fix it." };
    const {
      item: { qitemId: id },
    } = await createItem(b.client({ seat: "dev-s@ask" }), wish);
    const alert = await alertOn(a, { code: "item.stuck", subject: id });
    expect(alert.choices.map((choice) => choice.id)).toEqual(["remind", "reassign", "cancel"]);
    expect(bodies(a, seat)).toEqual([expect.stringContaining("Queue handoff"), expect.stringContaining("Reminder")]);
    await arrival(b, "dev-s@ask", `${id} is stuck`);
    expect(await seatOn(a, seat)).toMatchObject({ heldItems: [id], stateSince: expect.any(String) });
    expect((await a.json(["whoami"], as(seat))).heldItems).toEqual([id]);
    expect(await queue.nextTool.perform(a.client({ seat }), {})).toEqual({ next: null, youHold: [id] });

    await answer(a, alert.id, "remind");
    await reaches(a, id, "done");
    await cleared(a, { subject: id });
    expect(await eventsOf(a, seat)).toEqual(["supervision.reminded"]);
  });

  test("that waits for work it handed out is not reminded, until that has ended", async () => {
    const [lead, clock] = ["dev-lead@waits", "dev-clock@waits"];
    await upStubs(a, "waits", [agent("lead", ["show"], QUICK), agent("clock", ["show"], QUICK), "helper"]);
    const own = await give(a, lead);
    const handed = await createItem(a.client({ seat: lead }), { destination: "dev-helper@waits", body: "Help." });
    await alertOn(a, { code: "item.stuck", subject: await give(a, clock) });
    expect(bodies(a, lead)).toHaveLength(1);
    await changeItem(clientOf(a), handed.item.qitemId, { verb: "done" });
    await arrival(a, lead, `have not taken ${own}`);
  });

  test("that crashes resumes with the variables it was started with, and is told of its item once", async () => {
    const seat = "dev-c@crash";
    const file = a.write(
      "crash.yaml",
      rigFile("crash", [agent("c", ["claim crash", "finish"], { restart: "on-failure" })]),
    );
    await a.json(["up", file], { env: { RIGMESH_STUB_LOG: a.home } });
    const id = await give(a, seat, { id: "own-id.1" });
    await reaches(a, id, "done");
    expect(bodies({ folder: a.home }, seat).slice(1)).toEqual([expect.stringMatching(`restarted. You hold ${id}`)]);
    expect(await eventsOf(a, seat)).toEqual(["supervision.restarted", "supervision.prompted"]);
    expect((await a.json(["events", "--kind", "alert.raised"])).filter(({ data }) => data.subject === seat)).toEqual(
      [],
    );
  });

  test("finishes an item whatever its id", async () => {
    await upStubs(a, "ids", [agent("i", ["finish"])]);
    await reaches(a, await give(a, "dev-i@ids", { id: "sched-1" }), "done");
  });

  test("that keeps crashing is given up after three restarts, and one that exits cleanly at once", async () => {
    const member = (id, status) => ({
      id,
      supervise: { restart: "on-failure" },
      command: ["sh", "-c", `echo >> ${id}.starts; test -e ${id}.ends || read line; touch ${id}.ends; exit ${status}`],
    });
    await upStubs(a, "loop", [member("bad", 3), member("good", 0)]);
    for (const id of ["bad", "good"]) a.tmux("send-keys", "-t", `=dev-${id}@loop:`, "Enter");
    for (const id of ["good", "bad"]) await alertOn(a, { code: "seat.exited", subject: `dev-${id}@loop` });
    expect(["bad", "good"].map((id) => readIfThere(`${a.folder}/${id}.starts`).length)).toEqual([4, 1]);
  });

  test("that cannot be started again is in an alert that says why", async () => {
    const program = a.write("vanishes.sh", '#!/bin/sh\nread line; rm "$0"; exit 1\n', { mode: 0o755 });
    await upStubs(a, "gone", [{ id: "g", command: [program], supervise: { restart: "on-failure" } }]);
    a.tmux("send-keys", "-t", "=dev-g@gone:", "Enter");
    expect((await alertOn(a, { code: "seat.exited", subject: "dev-g@gone" })).detail).toContain(program);
  });

  test("whose model fails is prompted three times, and then stalls until a person answers", async () => {
    const seat = "dev-e@errors";
    await upStubs(a, "errors", [agent("e", ["claim error", "error", "error", "error", "finish"], QUICK)]);
    const id = await give(a, seat);
    const alert = await alertOn(a, { code: "seat.stalled", subject: seat });
    expect(alert.detail).toBe("The model is overloaded.");
    expect(bodies(a, seat)).toHaveLength(4);
    await shows(a, seat, "failing");
    expect((await seatOn(a, seat)).attention).toContain("keeps failing");
    await answer(a, alert.id, "interrupt");
    await reaches(a, id, "done");
    await cleared(a, { subject: seat });
  });

  test("whose context is full is compacted, and then prompted once", async () => {
    const seat = "dev-x@full";
    await upStubs(a, "full", [agent("x", ["claim full", "finish"])]);
    const id = await give(a, seat);
    await reaches(a, id, "done");
    expect(bodies(a, seat).slice(1)).toEqual([expect.stringMatching(`full.*compacted. You hold ${id}`)]);
  });

  test("that is signed out waits for retry", async () => {
    const seat = "dev-o@out";
    await upStubs(a, "out", [agent("o", ["claim signed-out", "finish"], QUICK)]);
    const id = await give(a, seat);
    await answer(a, (await alertOn(a, { code: "seat.signed_out", subject: seat })).id, "retry");
    await reaches(a, id, "done");
    expect(bodies(a, seat)).toHaveLength(2);
  });

  test("that hangs is stalled, unlike one that works, and each choice does what it says", async () => {
    const [hung, busy] = ["dev-h@hang", "dev-w@hang"];
    const silent = { silent_after: "2s" };
    await upStubs(a, "hang", [agent("h", ["stall"], silent), agent("w", ["work", "show"], { silent_after: "4s" })]);
    for (const seat of [busy, hung]) await send(clientOf(a), seat, "go");
    const stalled = { code: "seat.stalled", subject: hung };
    await answer(a, (await alertOn(a, stalled)).id, "wait");
    expect(await alertsOn(a, stalled)).toEqual([]);
    await answer(a, (await alertOn(a, stalled)).id, "interrupt", "Try the other way.");
    await arrival(a, hung, "Try the other way.");
    const { pid } = await seatOn(a, hung);
    await answer(a, (await alertOn(a, stalled)).id, "restart");
    expect((await seatOn(a, hung)).pid).not.toBe(pid);
    expect(await alertsOn(a, { subject: hung })).toEqual([]);

    expect(await alertsOn(a, { subject: busy })).toEqual([]);
    expect(await b.json(["interrupt", `${busy}@${a.id}`, "Stop that."])).toMatchObject({ interrupted: true });
    expect(await arrival(a, busy, "Stop that.")).toContain(`From: human@host@${b.id}`);
    expect(await a.json(["interrupt", busy])).toMatchObject({ interrupted: false });
  });

  test("that meets a limit holds its account on every host, and goes on once at the reset", async () => {
    const [seat, other] = ["dev-l@limit", "dev-m@limit"];
    await Promise.all([
      upStubs(a, "limit", [agent("l", ["claim limit 4000 continue", "finish"], QUICK, { account: "max" })]),
      upStubs(b, "limit", [agent("m", ["show"], {}, { account: "max" })]),
    ]);
    const id = await give(a, seat);
    await shows(b, other, "limited");
    const { until: end } = (await seatOn(b, other)).agentActivity;
    expect(await send(clientOf(b), other, "hello")).toMatchObject({
      status: "held",
      reason: expect.stringContaining(end),
    });
    await arrival(b, other, "hello");
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(end));
    await reaches(a, id, "done");
    expect(bodies(a, seat).slice(1)).toEqual([expect.stringContaining("limit has ended")]);
    expect(await b.json(["events", "--subject", "max"])).not.toContainEqual(
      expect.objectContaining({ kind: "account.limited" }),
    );
  });

  test("that has a fallback hands its work over once, is fenced, and is told to drop it", async () => {
    const [seat, relief] = ["dev-p@back", "dev-r@relief"];
    const cwd = dirname(a.write("repository/file", ""));
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=A", "-c", "user.email=a@example.com", ...args], { cwd });
    git("init", "-q");
    git("commit", "-q", "--allow-empty", "-m", "First");
    await Promise.all([
      upStubs(a, "back", [
        agent("p", ["claim limit 3000 continue", "show"], { fallback: `${relief}@${b.id}` }, { cwd, worktree: true }),
      ]),
      upStubs(b, "relief", [agent("r", ["claim limit 3000", "finish"], { fallback: `${seat}@${a.id}` })]),
    ]);
    const id = await give(a, seat);
    await reaches(a, id, "handed-off");
    await expect(changeItem(a.client({ seat }), id, { verb: "done" })).rejects.toThrow("already handed-off");
    const [next] = (await arrival(b, relief, "Queue handoff")).match(/qitem-[\w-]+/);
    await reaches(b, next, "done");
    expect((await itemOn(b, next)).body).toMatch(
      /^Fix the login.\n.*began this.*branch is rig\/back\/dev-p.*The usage limit was reached/s,
    );
    await arrival(a, seat, "stop work on it");
    expect(bodies(a, seat)).toHaveLength(2);
  });

  test("whose limit has no known end raises an alert, and each choice does what it says", async () => {
    const seat = "dev-u@endless";
    await upStubs(a, "endless", [
      agent("u", ["claim limit", "limit", "show"]),
      agent("v", ["finish"]),
      agent("z", ["show"], {}, { account: "account-u" }),
    ]);
    const id = await give(a, seat);
    const limited = { code: "seat.limited", subject: seat };
    const first = await alertOn(a, limited);
    await send(clientOf(a), "dev-z@endless", "only a message");
    await alertOn(a, { code: "seat.limited", subject: "dev-z@endless" });
    await answer(a, first.id, "retry");
    await until(() => expect(bodies(a, seat)).toHaveLength(2));
    const second = await alertOn(a, limited);
    expect(await answer(a, second.id, "reassign", seat)).toBe("invalid_argument");
    await answer(a, second.id, "reassign", "dev-v@endless");
    await reaches(a, id, "handed-off");
    await answer(a, second.id, "wait");
    await cleared(a, limited);
    expect((await seatOn(a, seat)).agentActivity).toMatchObject({ state: "limited", until: expect.any(String) });
  });

  test("in a pool gets an item that another replica was nudged about and left", async () => {
    await upStubs(a, "pool", [agent("n", ["show", "finish"], {}, { replicas: 2 })]);
    await send(clientOf(a), "dev-n-2@pool", "warm up");
    await arrival(a, "dev-n-2@pool", "warm up");
    await reaches(a, await give(a, "dev-n@pool"), "done");
    expect(bodies(a, "dev-n-1@pool").length).toBeLessThan(2);
  });

  test("that is removed gives its pool's items back, and the sources of its own are told", async () => {
    const members = (replicas) => ["s", { id: "p", runtime: "stub", replicas }];
    await upStubs(a, "shrink", members(2));
    const shared = await give(a, "dev-p@shrink");
    await changeItem(a.client({ seat: "dev-p-2@shrink" }), shared, { verb: "claim" });
    const {
      item: { qitemId: own },
    } = await createItem(a.client({ seat: "dev-s@shrink" }), { destination: "dev-p-2@shrink", body: "x" });
    const file = a.write("shrink.yaml", rigFile("shrink", [{ id: "s", runtime: "stub" }, members(1)[1]]));
    const { stdout } = await a.rig(["up", file, "--plan"]);
    expect(stdout).toContain(`its pool takes back ${shared}; that leaves ${own} with no owner`);
    await a.json(["up", file, "--yes"]);
    expect((await itemOn(a, shared)).state).toBe("pending");
    expect(await alertsOn(a, { subject: shared })).toEqual([]);
    await alertOn(a, { code: "item.orphaned", subject: own });
    await arrival(a, "dev-s@shrink", `Nobody will work on ${own}`);
  });
});

test("a host that is linked during a limit is told of it", async () => {
  const late = await startLoggingHost();
  try {
    await Promise.all([
      upStubs(a, "early", [agent("l", ["claim limit 600000"], {}, { account: "shared" })]),
      upStubs(late, "late", [agent("m", ["show"], {}, { account: "shared" })]),
    ]);
    await give(a, "dev-l@early");
    await shows(a, "dev-l@early", "limited");
    await late.link(a);
    await shows(late, "dev-m@late", "limited");
  } finally {
    await late.destroy();
  }
});

test.each(["5", "0s", "1.5h"])("the duration %s is refused with its line", async (bad) => {
  const file = a.write(
    "bad.yaml",
    `name: bad\nsupervise:\n  idle_after: ${bad}\npods: [{id: d, members: [{id: m, runtime: stub}]}]\n`,
  );
  const { problems } = await a.refusal(["validate", file]);
  expect(problems).toMatchObject([{ line: 3, hint: expect.stringContaining("such as 5m") }]);
});
