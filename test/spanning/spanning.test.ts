import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { arrival, as, received, startLoggingHost, upStubs } from "../support/seats.js";
import { cloneOn, git, linkIs, manage, repository, results, spanningFile } from "./support.js";

let laptop;
let one;
let two;
let project;
const members = [
  { id: "lead", worktree: true, role: "You lead." },
  { id: "impl", replicas: 2, host: ["one", "two"], env: { LEVEL: "1" } },
];
const write = (seats = members, top = {}) =>
  laptop.write("shop/rig.yaml", spanningFile("shop", seats, { host: "one", culture_file: "culture.md", ...top }));

beforeAll(async () => {
  const start = (name) => startLoggingHost({ env: { OPENRIG_HOST_NAME: name } });
  [laptop, one, two] = await Promise.all(["laptop", "one", "two"].map(start));
  await Promise.all([manage(laptop, one), laptop.link(two)]);
  project = repository(laptop, "shop");
  laptop.write("shop/culture.md", "Be brief.\n");
});

afterAll(() => Promise.all([laptop, one, two].map((host) => host?.destroy())));

test("every host that lacks something is named, and none is changed", async () => {
  const refusal = await laptop.refusal(["up", write([...members, { id: "far", cwd: "/no/such/folder" }])]);
  expect(refusal.message).toBe("On one: /no/such/folder, the folder of dev-far@shop, does not exist.");
  expect(refusal.hint).toContain("two does not let laptop manage it. On two, run `rig host allow laptop manage`.");

  await Promise.all([two.json(["host", "allow", "laptop", "manage"]), upStubs(two, "shop", ["other"])]);
  const second = await laptop.refusal([
    "up",
    write([...members, { id: "far", runtime: "command", command: ["no-such-agent"] }]),
  ]);
  expect(second).toMatchObject({ error: "program_not_found", host: "one" });
  expect(second.hint).toContain("two has another rig named shop.");
  await two.json(["down", "shop", "--delete"]);

  two.write("bin/claude", "#!/bin/sh\n", { mode: 0o755 });
  const agent = { ...members[1], runtime: "claude-code", env: { PATH: join(two.folder, "bin") } };
  const plan = await laptop.json(["up", write([members[0], agent]), "--plan"], { env: { ANTHROPIC_API_KEY: "mine" } });
  expect(plan.warnings).toContainEqual(expect.stringMatching(/^On two: No login was found for dev-impl-2@shop/));
  expect(results(plan)).toEqual(["dev-lead@shop one start", "dev-impl-1@shop one start", "dev-impl-2@shop two start"]);
  for (const host of [laptop, one, two]) expect(existsSync(join(host.home, "rigs", "shop"))).toBe(false);
  expect((await one.json(["host", "ls"])).map(({ id }) => id)).toEqual(["laptop"]);
});

test("one `rig up` starts the team with its files and its repository, and its names work on every host", async () => {
  const change = await laptop.json(["up", write()]);
  expect(change).toMatchObject({ status: "running", home: "one" });
  expect(results(change)).toEqual([
    "dev-lead@shop one fresh",
    "dev-impl-1@shop one fresh",
    "dev-impl-2@shop two fresh",
  ]);
  expect(git(join(one.home, "worktrees", "dev-lead@shop"), "rev-parse", "HEAD")).toBe(
    git(project, "rev-parse", "HEAD"),
  );
  expect(git(cloneOn(two, "shop"), "status", "--short", "--branch")).toBe("## main\n?? AGENTS.md");
  expect(readFileSync(join(cloneOn(two, "shop"), "AGENTS.md"), "utf8")).toContain("Be brief.");

  await linkIs(two, one, "up");
  const [seats, rigs, me, pane] = await Promise.all([
    laptop.json(["ps", "--nodes"]),
    two.json(["ps"]),
    two.json(["whoami"], as("dev-impl-2@shop")),
    laptop.json(["capture", "dev-impl-2@shop"]),
    two.json(["send", "dev-lead@shop", "from two"], as("dev-impl-2@shop")),
    laptop.json(["broadcast", "--rig", "shop", "to all"]),
  ]);
  expect(seats.map(({ host, sessionStatus }) => `${host} ${sessionStatus}`)).toEqual([
    "one running",
    "one running",
    "two running",
  ]);
  expect(rigs).toMatchObject([
    { name: "shop", status: "running", runningCount: 3, host: "one", hosts: ["one", "two"] },
  ]);
  expect(me.peers.map(({ sessionName, host }) => `${sessionName} ${host}`)).toEqual([
    "dev-lead@shop one",
    "dev-impl-1@shop one",
  ]);
  expect(pane.host).toBe("two");
  await Promise.all([
    arrival(one, "dev-lead@shop", "from two"),
    arrival(one, "dev-impl-1@shop", "to all"),
    arrival(two, "dev-impl-2@shop", "to all"),
  ]);
});

test("`rig up` on the running rig says what differs, applies a schema, and tells the seats who came", async () => {
  const schema = { type: "object", required: ["ticket"] };
  const changed = [
    { ...members[0], role: "You review.", input_schema: schema },
    { ...members[1], env: { LEVEL: "2" } },
    { id: "qa", host: "two" },
  ];
  laptop.write("shop/README.md", "A better shop.\n");
  git(project, "commit", "-qam", "Improve");
  const { seats } = await laptop.json(["up", write(changed)]);
  expect(seats.map(({ outcome, detail }) => detail ?? outcome)).toEqual([
    "took its new input schema; its settings have changed (role); `rig restart dev-lead@shop` applies them",
    "its settings have changed (the variable LEVEL); `rig restart dev-impl-1@shop` applies them",
    "its settings have changed (the variable LEVEL); `rig restart dev-impl-2@shop` applies them",
    "fresh",
  ]);
  expect(readFileSync(join(cloneOn(two, "shop"), "README.md"), "utf8")).toBe("A better shop.\n");
  await arrival(one, "dev-lead@shop", "Joined: dev-qa@shop (on two; stub).");
  expect(received(two, "dev-qa@shop")).toEqual([]);

  const [item, removal, displacement] = await Promise.all([
    one.refusal(["queue", "create", "--destination", "dev-lead@shop", "--body", "{}"]),
    laptop.refusal(["up", laptop.write("shop/less.yaml", spanningFile("shop", members, { host: "one" }))]),
    laptop.refusal(["up", laptop.write("shop/else.yaml", spanningFile("shop", changed, { host: "two" }))]),
  ]);
  expect(item.error).toBe("schema_mismatch");
  expect(removal).toMatchObject({ error: "confirmation_required", seats: ["dev-qa@shop"] });
  expect(displacement.hint).toContain("`rig move shop --to two`");

  write([changed[0], { ...members[1], env: { LEVEL: "3" } }, changed[2]]);
  expect(await laptop.json(["restart", "dev-impl-2@shop"])).toMatchObject({ host: "two", outcome: "fresh" });
  expect(two.tmux("show-environment", "-t", "dev-impl-2@shop", "LEVEL")).toBe("LEVEL=3\n");
});

test("a host that the file drops forgets the rig, and `down --delete` ends the rest", async () => {
  const change = await laptop.json(["up", write([members[0]]), "--yes"]);
  expect(results(change).slice(1)).toEqual([
    "dev-impl-1@shop one removed",
    "dev-impl-2@shop two removed",
    "dev-qa@shop two removed",
  ]);
  await arrival(one, "dev-lead@shop", "Left: dev-impl-1@shop, dev-impl-2@shop, dev-qa@shop.");
  expect(await laptop.json(["down", "shop", "--delete"])).toMatchObject({ stopped: 1, deleted: true });
  expect(await Promise.all([laptop, one, two].map((host) => host.json(["ps"])))).toEqual([[], [], []]);
  expect(existsSync(join(cloneOn(one, "shop"), "README.md"))).toBe(true);
});
