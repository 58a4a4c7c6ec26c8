import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { programPath } from "../../src/base/programs.js";
import { Host } from "../support/host.js";
import { readIfThere, rigFile, running, submissions } from "./support.js";

let host: Host;
beforeEach(async () => {
  host = await Host.create();
});
afterEach(() => host.destroy());

const stub = (id, rest) => ({ id, runtime: "stub", ...rest });
const shell = (id, script, rest) => ({ id, runtime: "command", command: ["sh", "-c", script], ...rest });
const write = (name, members, rest) => host.write(`${name}.yaml`, rigFile(name, members, rest));
const up = (name, members, rest, options) => host.json(["up", write(name, members, rest)], options);
const file = (name) => readIfThere(join(host.folder, name));
const bySeat = async (pick) =>
  Object.fromEntries((await host.json(["ps", "--nodes"])).map((seat) => [seat.canonicalSessionName, pick(seat)]));
const statuses = () => bySeat((seat) => seat.sessionStatus);
const pids = () => bySeat((seat) => seat.pid);
const outcomes = ({ seats }) => seats.map((seat) => `${seat.sessionName} ${seat.outcome}`);

describe("rig up", () => {
  test("run several times at once, makes one rig", async () => {
    host.write("rig.yaml", rigFile("shop", [stub("a"), { id: "b", runtime: "terminal" }]));
    const results = await Promise.all([1, 2, 3].map(() => host.json(["up"])));
    expect(results.flatMap(outcomes).filter((outcome) => outcome.endsWith("fresh"))).toHaveLength(2);
    expect(await host.json(["ps"])).toMatchObject([
      { name: "shop", status: "running", nodeCount: 2, runningCount: 2, attentionCount: 0 },
    ]);
    expect((await host.json(["capture", "dev-a@shop"])).content).toContain("dev-a@shop is a stub");
    expect((await host.rig(["ps", "--nodes"])).stdout).toMatch(/tmux -S .* attach/);
  });

  test("adds and relaunches seats, and removes one only with --yes", async () => {
    await up("shop", [stub("kept"), stub("dies"), stub("old")]);
    const before = await pids();
    process.kill(before["dev-dies@shop"], "SIGKILL");
    await expect.poll(statuses).toMatchObject({ "dev-dies@shop": "exited" });
    write("shop", [stub("kept"), stub("dies"), stub("new")]);

    const plan = outcomes(await host.json(["up", "shop", "--plan"]));
    expect(plan).toEqual(["dev-kept@shop running", "dev-dies@shop start", "dev-new@shop start", "dev-old@shop remove"]);
    expect(await host.refusal(["up", "shop"])).toMatchObject({ error: "confirmation_required" });
    expect(await pids()).toEqual({ ...before, "dev-dies@shop": null });

    await host.json(["up", "shop", "--yes"]);
    const pid = expect.any(Number);
    expect(await pids()).toEqual({
      "dev-kept@shop": before["dev-kept@shop"],
      "dev-dies@shop": pid,
      "dev-new@shop": pid,
    });
    expect(running(before["dev-old@shop"])).toBe(false);
  });

  test("a running shell stays a terminal until it is restarted", async () => {
    await up("shop", [{ id: "a", runtime: "terminal" }]);
    const { seats } = await up("shop", [stub("a")]);
    expect(seats).toMatchObject([{ runtime: "terminal", detail: expect.stringContaining("rig restart") }]);
    await host.json(["restart", "dev-a@shop"]);
    expect(await bySeat((seat) => seat.runtime)).toEqual({ "dev-a@shop": "stub" });
  });

  test("refuses a missing program or a bad script before any seat exists", async () => {
    const missing = write("one", [stub("a"), { id: "b", runtime: "command", command: ["no-such-program"] }]);
    expect((await host.refusal(["up", missing])).error).toBe("program_not_found");
    const script = write("two", [stub("a", { env: { RIGMESH_STUB_SCRIPT: "dance" } })]);
    expect((await host.refusal(["up", script])).hint).toContain("reply TEXT");
    expect((await host.refusal(["up", "nowhere.yaml"])).error).toBe("file_not_found");
    expect((await host.refusal(["up", "one"])).error).toBe("rig_not_found");
    expect(await host.json(["ps"])).toEqual([]);
  });

  test("launches along edges, and repeats only idempotent actions on a restore", async () => {
    host.env.RIGMESH_STUB_LOG = host.folder;
    const actions = [true, false].map((idempotent) => ({ type: "send_text", value: `${idempotent}`, idempotent }));
    const edges = [{ kind: "delegates_to", from: "dev.lead", to: "dev.aide" }];
    await up("shop", [{ id: "aide", runtime: "terminal" }, stub("lead", { startup: { actions } })], { edges });
    const received = () => submissions(host.folder, "dev-lead@shop");
    await expect.poll(received).toEqual(["true", "false"]);
    const started = async () => (await host.json(["events", "--kind", "seat.running"])).map((event) => event.subject);
    await expect.poll(started).toEqual(["dev-lead@shop", "dev-aide@shop"]);

    await host.json(["restart", "dev-lead@shop"]);
    await expect.poll(received).toEqual(["true", "false", "true"]);
    await host.json(["restart", "dev-lead@shop", "--fresh"]);
    await expect.poll(received).toEqual(["true", "false", "true", "true", "false"]);

    const me = await host.json(["whoami"], { env: { OPENRIG_SESSION_NAME: "dev-aide@shop" } });
    expect(me.edges).toMatchObject({ outgoing: [], incoming: [{ from: { sessionName: "dev-lead@shop" } }] });
    expect((await host.refusal(["whoami"])).error).toBe("not_in_a_seat");
  });
});

describe("guidance", () => {
  test("goes between markers, beside the user's text and other rigs', and leaves with the rig", async () => {
    const own = "\ufeff# Mine\r\n\r\nCafé";
    symlinkSync(host.write("CLAUDE.md", own), join(host.folder, "AGENTS.md"));
    host.write("culture.md", "Be brief.\n");
    for (const name of ["one", "two", "one"]) await up(name, [stub("a"), stub("b")], { culture_file: "culture.md" });
    expect(file("AGENTS.md").match(/(?<=BEGIN OpenRig MANAGED BLOCK: )\S+(?= -->\r\nBe brief)/g)).toHaveLength(2);
    await host.json(["down", "one"]);
    expect(file("AGENTS.md")).toContain("two:culture.md");
    await host.json(["down", "two"]);
    expect([file("AGENTS.md"), lstatSync(join(host.folder, "AGENTS.md")).isSymbolicLink()]).toEqual([own, true]);
  });

  test("a read-only folder fails before any seat exists", async () => {
    const locked = dirname(host.write("locked/culture.md", "Be brief.\n"));
    const path = write("shop", [stub("a"), stub("b", { cwd: locked })], { culture_file: "locked/culture.md" });
    // Root may write anywhere, so its node gives that right up. Another user might not be able to read the build.
    const asOwner = ["--bounding-set=-dac_override", process.execPath, programPath("rig"), "daemon", "start"];
    if (process.getuid() === 0) execFileSync("setpriv", asOwner, { env: host.env });
    chmodSync(locked, 0o555);
    const refusal = await host.refusal(["up", path]).finally(() => chmodSync(locked, 0o755));
    expect(refusal).toMatchObject({ error: "folder_not_writable", message: expect.stringContaining(locked) });
    expect([await host.json(["ps"]), file("AGENTS.md"), host.tmux("list-sessions")]).toEqual([[], "", ""]);
  });
});

describe("seats stay apart", () => {
  test("whose names are prefixes, or differ only in what tmux rewrites", async () => {
    for (const name of ["gam", "gamma", "a.b", "a_b"]) await up(name, [stub("a")]);
    host.tmux("kill-session", "-t", "=dev-a@gam");
    expect((await host.refusal(["capture", "dev-a@gam"])).error).toBe("seat_not_running");
    expect((await host.refusal(["capture", "dev-b@gamma"])).hint).toContain("dev-a@gamma");
    expect((await host.json(["capture", "dev-a@a.b"])).content).toContain("dev-a@a.b");
    for (const name of ["gam", "a.b"]) await host.json(["down", name, "--delete"]);
    expect(await statuses()).toEqual({ "dev-a@gamma": "running", "dev-a@a_b": "running" });
  });

  test("when one runs a bare tmux kill-server", async () => {
    await up("calm", [stub("a")]);
    await up("wild", [shell("a", "tmux new-session -d cat && tmux kill-server && echo killed > done; cat")]);
    await expect.poll(() => file("done")).toBe("killed\n");
    expect(await statuses()).toEqual({ "dev-a@calm": "running", "dev-a@wild": "running" });
  });

  test("in identity and environment, also when one starts another", async () => {
    await host.start();
    write("inner", [shell("a", "env > inner.env; rig whoami --json > me; cat")]);
    const env = { SECRET: "caller-secret-value", CLAUDECODE: "1" };
    const outer = shell("a", "env > outer.env; rig up inner.yaml; cat", { env: { OWN: "file-secret-value" } });
    await up("outer", [outer], {}, { env });
    await expect.poll(() => file("me")).toContain('"sessionName":"dev-a@inner"');
    await up("later", [shell("a", "env > later.env; cat")]);
    await expect.poll(() => file("later.env")).toContain("dev-a@later");

    expect(file("outer.env")).toMatch(/^OWN=file-secret-value$/m);
    expect(file("outer.env")).not.toMatch(/^(CLAUDECODE|TMUX|OPENRIG_AUTH_BEARER_TOKEN|OPENRIG_DATABASE_URL)=/m);
    expect(file("inner.env")).toContain("SECRET=caller-secret-value");
    const token = /^OPENRIG_SEAT_TOKEN=(.+)$/m.exec(file("outer.env"))[1];
    for (const foreign of [token, "dev-a@outer", "file-secret"]) expect(file("inner.env")).not.toContain(foreign);
    expect(file("later.env")).not.toContain("secret-value");
    expect(host.tmux("list-panes", "-a", "-F", "#{pane_start_command}")).not.toMatch(`secret-value|${token}`);
  });

  test("and their variables reach neither the database nor the disk", async () => {
    await host.destroy();
    host = await Host.start({ database: "embedded" });
    await up("findable-rig", [stub("a", { env: { OWN: "secret-value" } })], {}, { env: { KEY: "secret-value" } });
    await host.stop();
    const files = readdirSync(host.home, { recursive: true }).map((name) => join(host.home, name));
    const holding = (text) => files.filter((path) => lstatSync(path).isFile() && readFileSync(path).includes(text));
    expect(holding("findable-rig")).not.toEqual([]);
    expect(holding("secret-value")).toEqual([]);
  });
});

describe("endings", () => {
  test("a seat killed from outside is noticed without being asked about", async () => {
    await up("shop", [stub("a"), stub("b"), stub("c")]);
    process.kill((await pids())["dev-a@shop"], "SIGKILL");
    host.tmux("kill-session", "-t", "=dev-b@shop");
    await expect.poll(() => host.json(["events", "--kind", "seat.exited"])).toHaveLength(2);
    expect(await host.json(["ps"])).toMatchObject([{ status: "partial", runningCount: 1, attentionCount: 2 }]);
  });

  test("a person's own window does not keep a seat from starting again", async () => {
    await up("shop", [stub("a")]);
    await host.stop();
    host.tmux("new-window", "-d", "-t", "=dev-a@shop:", "cat", "-");
    host.tmux("kill-window", "-t", "=dev-a@shop:^");
    expect(outcomes(await host.json(["up", "shop"]))).toEqual(["dev-a@shop fresh"]);
  });

  test("down ends children that detached or ignore signals, but not a node that a seat started", async () => {
    const child = `sh -c 'trap "" HUP TERM; echo $$ >> children; exec sleep 600'`;
    const detach = `node -e 'child_process.spawn("sh", ["-c", process.argv[1]], {detached: true, stdio: "ignore"}).unref()'`;
    const script = `${child} & env -i ${child} & ${detach} "$CHILD"; rig daemon stop; rig ps; echo > ready; cat`;
    const wait = "until [ -e go ]; do sleep 0.05; done";
    await up("shop", [shell("a", `${wait}; ${script}`, { env: { CHILD: child } })]);
    host.write("go", "");
    await expect.poll(() => [file("ready"), file("children").split("\n").length]).toEqual(["\n", 4]);
    const { pid } = await host.json(["daemon", "status"]);

    expect(await host.json(["down", "shop"])).toMatchObject({ stopped: 1 });
    expect(file("children").trim().split("\n").map(Number).filter(running)).toEqual([]);
    expect([running(pid), await statuses()]).toEqual([true, { "dev-a@shop": "stopped" }]);
  });

  test("what outlived both the tmux server and the node is ended before the seat starts again", async () => {
    await up("shop", [shell("a", `nohup sh -c 'echo $$ >> children; exec sleep 600' > /dev/null & echo ready; cat`)]);
    await expect.poll(() => file("children")).not.toBe("");
    const orphan = Number(file("children"));
    await host.kill();
    host.tmux("kill-server");
    await expect.poll(() => host.processes()).toEqual([orphan]);
    await host.json(["up", "shop"]);
    expect(running(orphan)).toBe(false);
    await host.json(["down", "shop"]);
  });

  test("seats outlive the node, and up --all brings them back after a reboot", async () => {
    await up("shop", [stub("a"), { id: "b", runtime: "terminal" }]);
    await up("resting", [stub("a")]);
    await host.json(["down", "resting"]);
    const before = await pids();
    await host.kill();
    expect(await pids()).toEqual(before);

    await host.stop();
    host.tmux("kill-server");
    rmSync(join(host.folder, "shop.yaml"));
    expect((await host.json(["up", "--all"])).map(outcomes)).toEqual([["dev-a@shop fresh", "dev-b@shop fresh"]]);
  });
});

test("attach joins a seat from inside another tmux, and needs a terminal", async () => {
  await up("shop", [stub("a")]);
  await up("person", [{ id: "a", runtime: "command", command: ["rig", "attach", "shop"] }]);
  await expect
    .poll(async () => (await host.json(["capture", "dev-a@person"])).content)
    .toContain("dev-a@shop is a stub");
  expect(await host.rig(["attach", "shop"])).toMatchObject({ code: 1, stderr: expect.stringContaining("terminal") });
});

test("validate passes a file with warnings, and lists errors with their lines", async () => {
  const warned = write("shop", [{ id: "a", runtime: "command", command: ["no-such-program"] }]);
  expect(await host.json(["validate", warned])).toMatchObject({ valid: true, problems: [{ severity: "warning" }] });
  const broken = host.write("broken.yaml", 'version: "0.2"\nname: x\npods: 3\n');
  expect(await host.refusal(["spec", "validate", broken])).toMatchObject({ problems: [{ line: 3 }] });
  expect(existsSync(join(host.home, "tmux.sock"))).toBe(false);
});
