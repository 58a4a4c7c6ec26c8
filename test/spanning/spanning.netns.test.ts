import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { HAS_NAMESPACES, Network } from "../support/network.js";
import { arrival, as } from "../support/seats.js";
import { cloneOn, linkIs, manage, repository, results, spanningFile, statuses } from "./support.js";

const SECRET = "marked-4f1c9a7e";
const PATIENT = { timeout: 30_000 };

/** All that a host has on disk, in its database and in its seats' environments, that holds `text`. */
async function traces(host, text) {
  const files = spawnSync("grep", ["-rlas", "-D", "skip", text, host.folder], { encoding: "utf8" }).stdout;
  const packs = join(host.home, "rigs", "shop", "packs");
  const packed = readdirSync(packs).flatMap((name) => {
    const pack = JSON.parse(readFileSync(join(packs, name), "utf8"));
    return [...pack.files, ...pack.inPlace].filter(({ base64 }) => atob(base64).includes(text)).map(({ path }) => path);
  });
  const history = execFileSync("git", ["-C", cloneOn(host, "shop"), "cat-file", "--batch-all-objects", "--batch"]);
  const processes = host
    .processes()
    .filter((pid) => spawnSync("grep", ["-qa", text, `/proc/${pid}/environ`]).status === 0);
  const found = [
    ...files.split("\n").filter(Boolean),
    ...packed,
    ...(history.includes(text) ? ["git"] : []),
    ...processes,
  ];
  if (!host.env.OPENRIG_DATABASE_URL) return found;
  const sql = postgres(host.env.OPENRIG_DATABASE_URL, { max: 1 });
  for (const { tablename } of await sql`select tablename from pg_tables where schemaname = 'rigmesh'`) {
    const rows = (await sql`select t::text from rigmesh.${sql(tablename)} t`).map(({ t }) => t).join();
    if (rows.includes(text) || rows.includes(Buffer.from(text).toString("hex"))) found.push(tablename);
  }
  await sql.end();
  return found;
}

// The laptop reaches `far` only through `home`.
describe.skipIf(!HAS_NAMESPACES)("a rig on three hosts, two of which cannot reach each other", () => {
  let network;
  let laptop;
  let home;
  let far;
  let file;
  const members = [
    { id: "lead", worktree: true, startup: { files: [{ path: "skills/tidy", delivery_hint: "skill_install" }] } },
    { id: "impl", host: "far", env: { RIGMESH_STUB_SCRIPT: "finish built" } },
    { id: "ios", host: "laptop" },
  ];
  const write = (seats) => {
    const servers = { tracker: { command: "cat", env: { KEY: "{{ secrets.KEY }}", OTHER: "{{ env.FROM_DOTENV }}" } } };
    return laptop.write("shop/rig.yaml", spanningFile("shop", seats, { host: "home", mcp_servers: servers }));
  };
  const up = () => laptop.json(["up", file], { env: { ANTHROPIC_API_KEY: `${SECRET}-shell` } });
  const becomes = (host, expected) => expect.poll(() => statuses(host, "shop"), PATIENT).toEqual(expected);

  beforeAll(async () => {
    network = await Network.create();
    [laptop, home, far] = await Promise.all(
      ["laptop", "home", "far"].map((name) => network.host(name, { env: { OPENRIG_HOST: "0.0.0.0" } })),
    );
    for (const host of network.hosts) host.env.RIGMESH_STUB_LOG = host.folder;
    laptop.env.NODE_OWN_KEY = `${SECRET}-node`;
    await network.connect([laptop, home], [laptop, far], [home, far]);
    await Promise.all(network.hosts.map((host) => host.start()));
    await manage(laptop, home, far);
    repository(laptop, "shop", { "skills/tidy/SKILL.md": "---\nname: tidy\n---\nTidy up.\n" });
    laptop.write("shop/.env", `FROM_DOTENV=${SECRET}-dotenv\n`);
    laptop.write("shop/secrets.yaml", `KEY: ${SECRET}-secrets\n`);
    laptop.write("shop/skills/tidy/.env.local", `KEY=${SECRET}-skill\n`);
    symlinkSync(
      laptop.write(".claude/.credentials.json", `${SECRET}-login`),
      join(laptop.folder, "shop/skills/tidy/login"),
    );
    file = write(members);
  }, 60_000);

  afterAll(() => network?.destroy());

  test("it starts from the laptop, and no secret or login crosses a link", async () => {
    const change = await up();
    expect(results(change)).toEqual([
      "dev-lead@shop home fresh",
      "dev-impl@shop far fresh",
      "dev-ios@shop laptop fresh",
    ]);
    expect(change.warnings.join("\n")).toMatch(/On far: It has no \.env or secrets\.yaml, and yours never travels/);

    await linkIs(home, far, "up");
    await network.cut(laptop, far, { loudly: true });
    await laptop.stop();
    await laptop.start();
    await linkIs(laptop, far, "up");
    const restarted = await laptop.json(["restart", "dev-impl@shop"], {
      env: { ANTHROPIC_API_KEY: `${SECRET}-shell` },
    });
    expect(restarted).toMatchObject({ host: "far", outcome: "fresh" });
    for (const host of [home, far]) expect(await traces(host, SECRET)).toEqual([]);
    expect(await traces(home, "Tidy up.")).toContain("git");
  }, 90_000);

  test("the home may restart, stop and start the rig on a host that it does not manage, and nothing more", async () => {
    expect(await home.json(["restart", "dev-impl@shop"])).toMatchObject({ host: "far" });
    const refusals = await Promise.all([
      home.refusal(["send", "dev-impl@shop", "--raw", "ls"]),
      home.refusal(["up", home.write("mine.yaml", spanningFile("mine", [{ id: "a", host: "far" }]))]),
      home.refusal(["up", home.write("shop.yaml", spanningFile("shop", [{ id: "a", host: "far" }])), "--yes"]),
      far.refusal(["restart", "dev-lead@shop"]),
    ]);
    expect(refusals.map(({ error }) => error)).toEqual(Array(4).fill("remote_denied"));
    expect((await far.refusal(["up", far.write("shop.yaml", spanningFile("shop", [{ id: "a" }]))])).error).toBe(
      "rig_name_taken",
    );

    const own = await far.json(["down", "shop"]);
    expect([own.stopped, own.warnings[0]]).toEqual([1, expect.stringContaining("only the seats on far")]);
    expect(await statuses(home, "shop")).toEqual({ "dev-lead@shop": "running" });
    expect((await home.json(["up", "shop"])).status).toBe("running");
    expect(await home.json(["down", "shop"])).toMatchObject({ stopped: 3, warnings: [] });
    expect(await statuses(far, "shop")).toEqual({ "dev-impl@shop": "stopped" });
    expect((await laptop.json(["up", "shop"])).status).toBe("running");
  }, 90_000);

  test("work goes on while the laptop is off, also through a reboot of another host", async () => {
    await laptop.stop();
    await far.kill();
    far.tmux("kill-server");
    const { qitemId } = await home.json(
      ["queue", "create", "--destination", "dev-impl@shop", "--body", "Build it."],
      as("dev-lead@shop"),
    );
    await home.json(["send", "dev-ios@shop", "for when you wake"], as("dev-lead@shop"));
    await far.start();
    await far.json(["up", "--all"]);
    await expect.poll(async () => (await home.json(["queue", "show", qitemId])).state, PATIENT).toBe("done");
    const seats = await far.json(["ps", "--nodes"]);
    expect(seats.map(({ sessionStatus }) => sessionStatus)).toEqual(["running", "running", "unknown"]);

    await laptop.start();
    await arrival(laptop, "dev-ios@shop", "for when you wake");
  }, 90_000);

  test("a host that is away during `up` gets its part from the home, with the laptop off", async () => {
    await far.stop();
    await linkIs(laptop, far, "down");
    write([...members, { id: "qa", host: "far" }]);
    expect(results(await up()).at(-1)).toBe("dev-qa@shop far waiting");
    await laptop.stop();
    await home.json(["send", "dev-qa@shop", "sent before you existed"], as("dev-lead@shop"));
    await far.start();
    await becomes(far, { "dev-impl@shop": "running", "dev-qa@shop": "running" });
    await arrival(far, "dev-qa@shop", "sent before you existed");
    await laptop.start();
  }, 90_000);

  test("a host that is away during `restart` or `down` does it on its return", async () => {
    const pid = () => far.tmux("display", "-p", "-t", "dev-qa@shop", "#{pane_pid}");
    const before = pid();
    await far.stop();
    expect(await laptop.json(["restart", "dev-qa@shop"])).toMatchObject({ outcome: "waiting" });
    await far.start();
    await expect.poll(() => ![before, ""].includes(pid()), PATIENT).toBe(true);

    await far.stop();
    const { stopped, warnings } = await laptop.json(["down", "shop"]);
    expect([stopped, warnings]).toEqual([2, ["far is away. Its seats stop when it is back."]]);
    await far.start();
    await becomes(far, { "dev-impl@shop": "stopped", "dev-qa@shop": "stopped" });
  }, 90_000);

  test("nodes that are killed in the middle of `up` go on with it when they start again", async () => {
    await linkIs(laptop, far, "up");
    const [begun, gate] = ["begun", "gate"].map((name) => join(far.folder, name));
    const setup = `touch ${begun}; until [ -e ${gate} ]; do sleep 0.05; done`;
    write([...members, { id: "qa", host: "far", worktree: { setup } }]);
    const command = laptop.rig(["up", file]);
    await expect.poll(() => existsSync(begun), PATIENT).toBe(true);
    await Promise.all([laptop.kill(), far.kill()]);
    await command;
    rmSync(begun);
    far.write("gate", "");
    await Promise.all([laptop.start(), far.start()]);
    await becomes(far, { "dev-impl@shop": "running", "dev-qa@shop": "running" });
    await becomes(home, { "dev-lead@shop": "running" });
    await becomes(laptop, { "dev-ios@shop": "running" });
    expect(existsSync(begun)).toBe(true);
    expect(
      far
        .tmux("list-sessions", "-F", "#S")
        .split("\n")
        .filter((name) => name.includes("@shop")),
    ).toHaveLength(2);
  }, 90_000);

  test("a rig outside any repository takes its scripts and schedules along, and uses each host's own secrets", async () => {
    laptop.write("my tools/ask.sh", "#!/bin/sh\nexec cat\n", { mode: 0o755 });
    laptop.write("my tools/secrets.yaml", `HOOK: ${SECRET}-hook\n`);
    const step = { name: "mark", action: "shell_exec", config: { command: 'touch "$HOME/ran"' } };
    laptop.write("my tools/nightly.yaml", JSON.stringify({ steps: [step] }));
    far.write("own/marker", "");
    const seats = [
      { id: "ask", runtime: "command", command: ["./ask.sh"] },
      { id: "there", host: "far", cwd: "~/own" },
    ];
    const jobs = {
      schedules: [{ id: "nightly", every: "1s", run: "nightly.yaml" }],
      triggers: [{ id: "pr", secret: "{{ secrets.HOOK }}", to: "dev-there@tools", body: "Look." }],
    };
    const tools = laptop.write("my tools/rig.yaml", spanningFile("tools", seats, { host: "home", ...jobs }));
    await Promise.all([linkIs(laptop, home, "up"), linkIs(laptop, far, "up")]);
    const { code, stderr } = await laptop.rig(["up", tools]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/On home: .*The secret HOOK is not set/s)]);
    const [, folder] = /secrets\.yaml go in (.*)\.\n/.exec(stderr);
    home.write(join(relative(home.folder, folder), "secrets.yaml"), "HOOK: the-homes-own\n");

    expect(results(await laptop.json(["up", tools]))).toEqual([
      "dev-ask@tools home fresh",
      "dev-there@tools far fresh",
    ]);
    expect(far.tmux("display", "-p", "-t", "dev-there@tools", "#{pane_current_path}")).toBe(`${far.folder}/own\n`);
    await expect.poll(() => existsSync(join(home.folder, "ran")), PATIENT).toBe(true);
    for (const host of [laptop, far]) expect(existsSync(join(host.folder, "ran"))).toBe(false);
    expect(await traces(home, SECRET)).toEqual([]);
  }, 90_000);

  test("a host that lacks a program on its return says so, and starts its seats once it has it", async () => {
    const program = join(far.folder, "late-program");
    await far.stop();
    const late = spanningFile("late", [{ id: "a", runtime: "command", command: [program] }], { host: "far" });
    expect(results(await laptop.json(["up", laptop.write("late/rig.yaml", late)]))).toEqual(["dev-a@late far waiting"]);
    await far.start();
    const alerts = async () => (await far.json(["inbox"])).filter(({ code }) => code === "rig.incomplete");
    await expect
      .poll(alerts, PATIENT)
      .toMatchObject([{ subject: "late@far", detail: expect.stringContaining(program) }]);
    far.write("late-program", "#!/bin/sh\nexec cat\n", { mode: 0o755 });
    await expect.poll(alerts, PATIENT).toEqual([]);
    expect(await statuses(far, "late")).toEqual({ "dev-a@late": "running" });
  }, 90_000);

  test("a seat's question is answered by its name from another host", async () => {
    const asking = spanningFile("asks", [{ id: "a", env: { RIGMESH_STUB_SCRIPT: "question Which? | red | blue" } }], {
      host: "home",
    });
    await laptop.json(["up", laptop.write("asks/rig.yaml", asking)]);
    await laptop.json(["send", "dev-a@asks", "Go."]);
    const state = async () => (await laptop.json(["ps", "--nodes", "--rig", "asks"]))[0].agentActivity.state;
    await expect.poll(state, PATIENT).toBe("needs_input");
    await laptop.json(["answer", "dev-a@asks", "2"]);
    await expect.poll(state, PATIENT).toBe("idle");
  }, 90_000);
});
