import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { rigFile, submissions } from "../seats/support.js";
import { git, linkIs, manage, repository } from "../spanning/support.js";
import { changeItem, chatHistory, createItem, itemTransitions, postToChat, send, showItem } from "../support/calls.js";
import { Host } from "../support/host.js";
import { folderOf, move, runningOn, seatOn, upProject } from "./support.js";

let [laptop, server, outsider] = [];
let [here, there] = [];

/** One log for the seat, whichever host it is on. */
const read = (seat) => submissions(laptop.folder, seat);
const words = (seat) => read(seat).flatMap((text) => text.match(/word-\w+/g) ?? []);
const stub = (id, more = {}) => ({ id, runtime: "stub", ...more });
/** As the caller's variable it stays on the laptop. */
const BUSY_AT_FIRST = { RIGMESH_STUB_SCRIPT: "work\nshow" };
const inbox = async (host) => (await host.json(["inbox"])).filter(({ code }) => code.startsWith("move."));
const where = (seat) => runningOn([laptop, server], seat);

beforeAll(async () => {
  [laptop, server, outsider] = await Promise.all(
    ["laptop", "server", "outsider"].map((name) => Host.create({ env: { OPENRIG_HOST_NAME: name } })),
  );
  for (const host of [laptop, server]) host.env.RIGMESH_STUB_LOG = laptop.folder;
  laptop.shiftClock(0);
  await Promise.all([laptop, server, outsider].map((host) => host.start()));
  await Promise.all([manage(laptop, server), outsider.link(laptop)]);
  [here, there] = [laptop.client(), server.client()];
});

afterAll(() => Promise.all([laptop, server, outsider].map((host) => host.destroy())));

describe("a seat", () => {
  const seat = "dev-impl@one";
  let item: string;

  test("waits for its turn to end, and takes its branch, files, items and messages along", async () => {
    await upProject(laptop, "one", [stub("impl", { worktree: true }), stub("lead")], {}, BUSY_AT_FIRST);
    const from = folderOf(laptop, seat);
    writeFileSync(join(from, "committed"), "");
    git(from, "add", ".");
    git(from, "commit", "-qm", "second");
    for (const [name, text] of Object.entries({ README: "two\n", untracked: "", ".env": "KEY=hunter2hunter2" }))
      writeFileSync(join(from, name), text);
    const attach = [laptop.write("spec.txt", "the spec")];
    ({
      item: { qitemId: item },
    } = await createItem(here, { destination: seat, body: "Do it.", attach }));
    await changeItem(laptop.client({ seat }), item, { verb: "claim" });
    await createItem(here, { id: "asks", destination: seat, body: "Deploy.", noNudge: true });
    await changeItem(laptop.client({ seat }), "asks", { verb: "block", blockedOn: "human@host", note: "Where?" });
    await expect.poll(async () => (await seatOn(here, seat)).agentActivity.state).toBe("running");

    const moving = laptop.json(["move", seat, "--to", "server"]);
    await expect.poll(async () => (await send(here, seat, "ping", { waitMs: 500 })).reason).toBe("the seat is moving");
    await send(here, seat, "word-1", { attach });
    await outsider.json(["send", `${seat}@laptop`, "word-2", "--attach", outsider.write("shot.png", "pixels")]);
    await outsider.json(["send", `${seat}@laptop`, "word-3"]);
    expect(where(seat)).toEqual(["laptop"]);
    expect((await laptop.refusal(["restart", seat])).message).toContain("is moving");
    await laptop.json(["interrupt", seat]);

    expect(await moving).toMatchObject([
      { name: seat, from: "laptop", to: "server", detail: expect.stringContaining(".env stayed") },
    ]);
    expect(where(seat)).toEqual(["server"]);
    const to = folderOf(server, seat);
    expect(git(to, "status", "--porcelain", "-b")).toBe("## rig/one/dev-impl\n M README\n?? untracked");
    expect(git(to, "rev-parse", "HEAD")).toBe(git(from, "rev-parse", "HEAD"));
    await expect.poll(() => words(seat)).toEqual(["word-1", "word-2", "word-3"]);
    const told = read(seat).findIndex((text) =>
      text.includes(`moved from laptop to server, and your folder is now ${to}.`),
    );
    expect(read(seat).slice(told).join()).toContain("word-1");
    expect(readFileSync(/\S+shot\.png/.exec(read(seat).join())[0], "utf8")).toBe("pixels");
    const arrived = await showItem(there, item);
    expect(arrived).toMatchObject({ state: "in-progress", claimedBy: seat });
    expect(readFileSync(arrived.attachments[0].path, "utf8")).toBe("the spec");
    const question = (await server.json(["inbox"])).find(({ subject }) => subject === "asks");
    expect(question).toMatchObject({ summary: "Where?", detail: "Deploy.\nWhere?" });
    await changeItem(there, "asks", { verb: "update", state: "canceled" });
  });

  test("its old address forwards, in order, and reports the delivery", async () => {
    const client = outsider.client();
    for (const word of ["word-4", "word-5"]) await send(client, `${seat}@laptop`, word, { waitMs: 0 });
    expect(await send(client, `${seat}@laptop`, "word-6", { verify: true, waitMs: 30_000 })).toMatchObject({
      status: "delivered",
    });
    await send(here, `${seat}@laptop`, "word-7");
    await expect.poll(() => words(seat).slice(3)).toEqual(["word-4", "word-5", "word-6", "word-7"]);
    await expect
      .poll(async () => [...(await outsider.json(["outbox"])), ...(await laptop.json(["outbox"]))])
      .toEqual([]);
  });

  test("its place outlasts `rig up`, and `--plan` shows it", async () => {
    const { stdout } = await laptop.rig(["up", join(laptop.folder, "one"), "--plan"]);
    expect(stdout).toMatch(/dev-impl@one.*server/);
    await laptop.json(["up", join(laptop.folder, "one")]);
    expect(where(seat)).toEqual(["server"]);
    expect(await move(here, seat, server)).toMatchObject([{ outcome: "unchanged" }]);
  });

  test("it does not come back over a person's edit, and goes on where it was", async () => {
    const left = join(laptop.home, "worktrees", seat);
    writeFileSync(join(left, "README"), "the person's\n");
    writeFileSync(join(folderOf(server, seat), "README"), "three\n");
    await expect(move(here, seat, laptop)).rejects.toMatchObject({
      code: "uncommitted_changes",
      message: expect.stringContaining("README"),
    });
    expect(where(seat)).toEqual(["server"]);
    expect(await inbox(server)).toMatchObject([{ code: "move.failed" }]);
    expect(readFileSync(join(left, "README"), "utf8")).toBe("the person's\n");

    git(left, "checkout", "README");
    await move(here, seat, laptop);
    expect(where(seat)).toEqual(["laptop"]);
    expect(readFileSync(join(left, "README"), "utf8")).toBe("three\n");
    expect(await inbox(server)).toEqual([]);
    await changeItem(laptop.client({ seat }), item, { verb: "done" });
    expect((await itemTransitions(here, item)).map(({ verb }) => verb).filter((verb) => verb !== "receive")).toEqual([
      "create",
      "claim",
      "move",
      "move",
      "done",
    ]);
  });
});

test("a run that waits for a seat goes on after the seat has moved itself", async () => {
  const seat = "dev-self@four";
  await upProject(laptop, "four", [{ id: "self", runtime: "terminal" }]);
  const steps = [{ name: "ask", action: "agent", config: { to: seat, prompt: "Look." } }];
  const running = laptop.rig(["run", laptop.write("ask.yaml", JSON.stringify({ steps }))]);
  const own = () => laptop.json(["queue", "list", "--destination", seat]);
  await expect.poll(own).toHaveLength(1);
  const [{ qitemId }] = await own();
  await send(here, seat, `rig move ${seat} --to server`, { raw: true });
  await expect.poll(() => where(seat)).toEqual(["server"]);
  await changeItem(server.client({ seat }), qitemId, { verb: "done", resultJson: '"seen"' });
  expect(await running).toMatchObject({ code: 0, stdout: expect.stringContaining("succeeded") });
});

test("a worker finishes its item first, and takes no other", async () => {
  const [seat, gate] = ["dev-job@five", join(laptop.folder, "gate")];
  const work = `require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
    while (!require("fs").existsSync(process.argv[1])) await require("timers/promises").setTimeout(20);
    console.log(JSON.stringify({ id: JSON.parse(line).id, output: process.env.OPENRIG_HOST_NAME }));
  })`;
  await upProject(laptop, "five", [{ id: "job", runtime: "worker", command: [process.execPath, "-e", work, gate] }]);
  const give = async () => (await createItem(here, { destination: seat, body: "{}" })).item.qitemId;
  const first = await give();
  await expect.poll(async () => (await showItem(here, first)).state).toBe("in-progress");
  const moving = move(here, seat, server);
  await expect
    .poll(async () => (await laptop.rig(["events", "--json"])).stdout)
    .toMatch(/move\.waiting[^}]*dev-job@five/);
  const second = await give();
  writeFileSync(gate, "");
  await moving;
  await expect
    .poll(() => Promise.all([first, second].map((id) => showItem(here, id))))
    .toMatchObject(["laptop", "server"].map((result) => ({ result, attempt: 1 })));
});

test("what the target lacks is named before anything changes", async () => {
  const program = laptop.write("bin/only-here", "#!/bin/sh\nexec cat\n", { mode: 0o755 });
  const folder = join(laptop.folder, "own");
  laptop.write("own/file", "");
  laptop.env.PATH += `:${join(program, "..")}`;
  await upProject(laptop, "two", [
    { id: "tool", runtime: "command", command: ["only-here"] },
    stub("own", { cwd: folder }),
    stub("free"),
  ]);
  const pids = () => laptop.tmux("list-panes", "-a", "-F", "#{pane_pid}");
  const before = pids();
  const refusal = async (...args) => (await laptop.refusal(["move", ...args])).message;
  expect(
    await Promise.all([
      refusal("two", "--to", "outsider"),
      refusal("dev-tool@two", "--to", "server"),
      refusal("dev-nobody@two", "--to", "server"),
      refusal("two", "--to", "nowhere"),
    ]),
  ).toEqual(
    ["outsider does not let laptop manage it", "only-here", "dev-nobody@two", "nowhere"].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(pids()).toBe(before);
  expect((await server.json(["ps"])).map(({ name }) => name)).not.toContain("two");

  // The hosts share a disk, so the folder can go only once the file has been read.
  await move(here, "dev-free@two", server);
  rmSync(folder, { recursive: true });
  expect(await refusal("dev-own@two", "--to", "server")).toContain(folder);
  expect(where("dev-own@two")).toEqual(["laptop"]);
});

test("an agent does not go where it has no login, unless that is confirmed", async () => {
  const program = `#!/bin/sh\n[ "$1" = --help ] && exit\nprintf '\\033[?2004h> '\nexec /bin/cat\n`;
  const env = {
    PATH: join(laptop.write("agent/claude", program, { mode: 0o755 }), ".."),
    RIGMESH_AGENT_CHANNEL: "typed",
  };
  const seat = "dev-agent@login";
  await upProject(laptop, "login", [{ id: "agent", runtime: "claude-code", env }], {}, { ANTHROPIC_API_KEY: "dummy" });
  await expect(move(here, seat, server)).rejects.toMatchObject({
    code: "confirmation_required",
    message: expect.stringContaining(`On server: No login was found for ${seat}`),
  });
  expect([where(seat), existsSync(join(server.home, "rigs", "login"))]).toEqual([["laptop"], false]);
  await move(here, seat, server, { yes: true, now: true });
  // Back here, it has the key that it was first started with.
  await move(here, seat, laptop, { now: true });
  expect(where(seat)).toEqual(["laptop"]);
});

test("a move whose source is lost from sight is said to go on, and does", async () => {
  const seat = "dev-busy@cut";
  const gate = join(laptop.folder, "cut-gate");
  const work = `read line; until [ -e ${gate} ]; do sleep 0.05; done; exit 1`;
  await upProject(laptop, "cut", [{ id: "busy", runtime: "worker", host: "server", command: ["sh", "-c", work] }]);
  const { item } = await createItem(there, { destination: seat, body: "{}" });
  await expect.poll(async () => (await showItem(there, item.qitemId)).state).toBe("in-progress");
  await laptop.json(["host", "allow", server.id, "manage"]);
  const waiting = [{}, { host: server.id }].map((via) => move(here, seat, laptop, via).catch((error) => error));
  await expect
    .poll(async () => (await server.rig(["events", "--json"])).stdout)
    .toMatch(/move\.waiting[^}]*dev-busy@cut/);
  await server.kill();
  for (const error of await Promise.all(waiting))
    expect(error).toMatchObject({ code: "move_unfinished", hint: expect.stringContaining("Run this command again") });
  await laptop.json(["host", "allow", server.id, "basic"]);
  await server.start();
  await changeItem(there, item.qitemId, { verb: "update", state: "canceled" });
  await expect.poll(() => where(seat)).toEqual(["laptop"]);
  await linkIs(laptop, server, "up");
});

test("a turn that does not end is an alert, a move can be called off, and --now interrupts", async () => {
  const seat = "dev-slow@three";
  await upProject(laptop, "three", [stub("slow")], {}, BUSY_AT_FIRST);
  await send(here, seat, "word-1", { verify: true });
  const refused = move(here, seat, server).catch((error) => error);
  await expect.poll(async () => (await send(here, seat, "ping", { waitMs: 500 })).reason).toBe("the seat is moving");
  laptop.shiftClock(601_000);
  await expect.poll(() => inbox(laptop)).toMatchObject([{ code: "move.stalled" }]);
  await move(here, seat, laptop);
  expect(await refused).toMatchObject({ message: "The move was called off.", hint: `Not moved: ${seat}.` });
  expect([where(seat), await inbox(laptop)]).toEqual([["laptop"], []]);

  await move(here, seat, server, { now: true });
  await expect.poll(() => read(seat).join()).toContain("The move cut your last turn short.");
});

test("a whole rig moves with its home, works on while the laptop is off, and comes back", async () => {
  const answer = `require("readline").createInterface({ input: process.stdin })
    .on("line", (line) => console.log(JSON.stringify({ id: JSON.parse(line).id, output: 1 })))`;
  const members = [
    stub("lead"),
    stub("pool", { replicas: 2 }),
    { id: "shell", runtime: "terminal" },
    { id: "cat", runtime: "command", command: ["cat"] },
    { id: "worker", runtime: "worker", command: [process.execPath, "-e", answer] },
  ];
  const schedules = [{ id: "daily", every: "24h", to: "dev-lead@shop", body: "Look around." }];
  const folder = await upProject(laptop, "shop", members, {
    schedules,
    merge: { into: "main", approve: "dev-pool-1@shop" },
  });
  const seats = ["lead", "pool-1", "pool-2", "shell", "cat", "worker"].map((id) => `dev-${id}@shop`);
  const side = join(laptop.folder, "side");
  git(folder, "worktree", "add", "-qb", "side", side);
  git(side, "commit", "-q", "--allow-empty", "-m", "to be approved");
  await laptop.json(["merge", "--detach"], { cwd: side });
  writeFileSync(join(folder, "README"), "begun\n");
  await postToChat(here, "shop", "before the move");
  const {
    item: { qitemId },
  } = await createItem(laptop.client({ seat: "dev-lead@shop" }), {
    destination: "dev-pool@shop",
    body: "For either.",
  });
  await laptop.json(["schedule", "pause", "daily@shop"]);

  const { stdout } = await laptop.rig(["move", "shop", "--to", "server"]);
  expect(stdout).toMatch(/shop +laptop +server +its home has moved/);
  expect(seats.flatMap(where)).toEqual(seats.map(() => "server"));
  await laptop.kill();

  const clone = folderOf(server, "dev-lead@shop");
  expect(readFileSync(join(clone, "README"), "utf8")).toBe("begun\n");
  expect(JSON.stringify(await chatHistory(there, "shop"))).toContain("before the move");
  expect(await server.json(["schedule", "ls"])).toMatchObject([{ status: "paused" }]);
  await expect
    .poll(async () => JSON.stringify(await server.json(["merge", "ls"])))
    .toContain(git(side, "rev-parse", "HEAD"));
  const replica = server.client({ seat: "dev-pool-2@shop" });
  await changeItem(replica, qitemId, { verb: "claim" });
  await changeItem(replica, qitemId, { verb: "done", note: "word-done" });
  await expect.poll(() => words("dev-lead@shop")).toEqual(["word-done"]);
  const job = await createItem(there, { destination: "dev-worker@shop", body: "{}" });
  await expect.poll(async () => (await showItem(there, job.item.qitemId)).state).toBe("done");
  git(clone, "commit", "-qam", "finished");

  await laptop.start();
  writeFileSync(join(folder, "mine"), "the person's\n");
  await move(here, "shop", laptop);
  expect(seats.flatMap(where)).toEqual(seats.map(() => "laptop"));
  expect(git(folder, "log", "-1", "--format=%s") + git(folder, "status", "--porcelain")).toBe("finished?? mine");
  expect(await laptop.json(["schedule", "ls"])).toMatchObject([{ status: "paused" }]);
  expect(words("dev-lead@shop")).toEqual(["word-done"]);
});

test("a host outside the rig follows a seat to a host that it is linked to, and then needs the old one no more", async () => {
  const [seat, old] = ["dev-gone@far", "dev-gone@far@laptop"];
  await upProject(laptop, "far", [stub("gone")]);
  await move(here, seat, server);
  const client = outsider.client();
  await send(client, old, "word-1", { verify: true });
  await laptop.kill();
  await send(client, old, "word-2", { waitMs: 0 });
  await outsider.link(server);
  await send(client, old, "word-3", { verify: true, waitMs: 30_000 });
  await outsider.kill();
  await outsider.start();
  await send(client, old, "word-4", { verify: true, waitMs: 30_000 });
  await expect.poll(() => words(seat)).toEqual(["word-1", "word-2", "word-3", "word-4"]);
  const { item } = await createItem(client, { destination: old, body: "Do it.", noNudge: true });
  await expect.poll(() => showItem(there, item.qitemId).catch(() => undefined)).toMatchObject({ state: "pending" });

  // Another rig of that name is not followed to where the first one went.
  await laptop.start();
  await linkIs(laptop, server, "up");
  await laptop.json(["down", "far", "--delete"]);
  await laptop.json(["up", join(laptop.folder, "far")]);
  await expect
    .poll(() => send(client, old, "ping", { verify: true }).catch(() => undefined))
    .toMatchObject({ status: "delivered", host: "laptop" });
  expect(words(seat)).toHaveLength(4);
});

test("a committed .env goes only with --yes, and a seat may be named with its host", async () => {
  const folder = repository(laptop, "dotenv", { "rig.yaml": rigFile("dotenv", [stub("main")]), ".env": "PORT=80\n" });
  await laptop.json(["up", folder]);
  const refusal = (name) => move(here, name, server).catch((error) => error);
  expect(await refusal("dotenv")).toMatchObject({
    code: "confirmation_required",
    hint: expect.stringContaining("--yes"),
  });
  expect((await refusal("dev-main")).hint).toBe("Did you mean dev-main@dotenv?");
  expect((await refusal("dev-main@dotenv@outsider")).message).toBe("dev-main@dotenv is on laptop, not on outsider.");
  await move(here, "dev-main@dotenv@laptop", server, { yes: true });
  expect(where("dev-main@dotenv")).toEqual(["server"]);
});

test("a worktree that a seat has left goes with the seat or its rig, unless it has work that is nowhere else", async () => {
  const members = ["dropped", "sent", "edited", "secret"].map((id) => stub(id, { worktree: true }));
  const folder = await upProject(laptop, "left", members);
  const left = (id) => join(laptop.home, "worktrees", `dev-${id}@left`);
  git(left("sent"), "commit", "-q", "--allow-empty", "-m", "not merged");
  for (const { id } of members) writeFileSync(join(left(id), id === "secret" ? ".env" : "README"), "begun\n");
  await move(here, "left", server);
  writeFileSync(join(left("edited"), "README"), "the person's\n");
  const staying = () => members.map(({ id }) => id).filter((id) => existsSync(left(id)));

  writeFileSync(join(folder, "rig.yaml"), rigFile("left", members.slice(1)));
  await laptop.json(["up", folder, "--yes"]);
  expect(staying()).toEqual(["sent", "edited", "secret"]);
  const { warnings } = await laptop.json(["down", "left", "--delete"]);
  expect(staying()).toEqual(["edited", "secret"]);
  expect(warnings.join()).toContain(`${left("edited")}: it has uncommitted work`);
  expect(readFileSync(join(server.home, "worktrees", "dev-sent@left", "README"), "utf8")).toBe("begun\n");
});

test("a rig that moved to a host which is then removed begins anew with `rig up --yes`", async () => {
  const seat = "dev-main@lost";
  const folder = await upProject(laptop, "lost", [stub("main", { worktree: true })]);
  writeFileSync(join(folderOf(laptop, seat), "README"), "begun\n");
  await move(here, "lost", server);
  await server.kill();
  expect((await laptop.refusal(["host", "rm", "server"])).message).toContain("server has part of the rig");
  await laptop.json(["host", "rm", "server", "--force"]);
  for (const call of [() => move(here, "lost", laptop), () => send(here, seat, "Hello?")])
    await expect(call()).rejects.toMatchObject({ hint: expect.stringContaining("--yes") });
  expect(await laptop.refusal(["up", folder])).toMatchObject({ error: "confirmation_required", seats: ["lost", seat] });
  expect(await laptop.json(["up", folder, "--yes"])).toMatchObject({ home: "laptop", status: "running" });
  expect(readFileSync(join(folderOf(laptop, seat), "README"), "utf8")).toBe("begun\n");
  await send(here, seat, "word-1", { verify: true });
});
