import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { MIB } from "../../src/api/limits.js";
import { programPath } from "../../src/base/programs.js";
import { locateProgram } from "../../src/platform/process/find-program.js";
import { databaseText, isAlive, mockServer, statusesOf } from "../runs/support.js";
import { resumeRun } from "../support/calls.js";
import { Host } from "../support/host.js";
import { gives, PASS_ON, Pipeline, sh } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const gate = (name) => `echo $$ >> ${name}; while [ ! -e go ]; do sleep 0.05; done`;

test("the orders example writes its report, and its panes stay until `rig down`", async () => {
  const cwd = host.copyFixture("orders");
  const { status, agents } = await host.json(["up"], { cwd });
  expect([status, ...agents.map(({ state }) => state)]).toEqual(Array(4).fill("succeeded"));
  const report = "# Orders\n\n5 paid and 1 refunded, for a revenue of 145.50.\n\n1. teapot: 48.00\n2. mug: 45.00\n";
  for (const name of ["report.md", "report.log"])
    expect(readFileSync(join(cwd, "workspaces", name), "utf8")).toBe(report);
  expect(readdirSync(join(cwd, "workspaces"))).toContain("figures.json");
  expect(host.tmux("list-panes", "-t", "=orders:", "-F", "#{pane_top}")).toMatch(/^(\d+\n)\1\1$/);
  expect(host.tmux("capture-pane", "-p", "-t", agents[0].pane)).toContain("Read 6 orders.");
  expect((await host.json(["attach", "analyze"], { cwd })).sessionName).toBe("orders");
  await host.json(["down"], { cwd });
  expect(host.tmux("list-sessions")).not.toContain("orders");
});

test("what `rig init` writes runs with only Node on PATH, attaches on a terminal, and can be debugged", async () => {
  const pipeline = new Pipeline(host, "", { env: { PATH: join(host.folder, "bin") } });
  mkdirSync(pipeline.env.PATH);
  symlinkSync(locateProgram("tmux", "/", process.env.PATH), join(pipeline.env.PATH, "tmux"));
  pipeline.write(".gitignore", "dist");
  expect(await pipeline.json(["init"])).toMatchObject({ kept: ["agents.yaml"] });
  expect([pipeline.read("agents.yaml"), pipeline.read(".gitignore")]).toEqual([
    "",
    "dist\nsecrets.yaml\nworkspaces/\n",
  ]);
  pipeline.folder = join(pipeline.folder, "new");
  pipeline.file = join(pipeline.folder, "agents.yaml");
  await host.json(["init", pipeline.folder]);
  expect(statSync(join(pipeline.folder, "secrets.yaml")).mode & 0o777).toBe(0o600);

  // A session of the host's own tmux server stands in for the user's terminal.
  await pipeline.call("down");
  const variables = Object.entries({ ...host.env, ...pipeline.env }).map((entry) => entry.join("="));
  const up = [
    "/usr/bin/env",
    "-u",
    "TMUX",
    `-C${pipeline.folder}`,
    ...variables,
    process.execPath,
    programPath("rig"),
    "up",
  ];
  host.tmux("new-session", "-d", "-s", "terminal", "-x", "120", "-y", "40", ...up);
  const terminal = () => host.tmux("capture-pane", "-p", "-S", "-", "-t", "=terminal:");
  await expect.poll(terminal).toMatch(/lines in 2 files/);
  await pipeline.end();
  host.tmux("send-keys", "-t", "=terminal:", "C-b", "d");
  await expect.poll(terminal).toMatch(/report +succeeded/);

  await pipeline.json(["restart", "report", "--debug"]);
  await expect.poll(() => pipeline.screen("report")).toMatch(/Break on start[\s\S]*debug>/);
  await pipeline.type("report", "exec 6 * 7", "Enter");
  await expect.poll(() => pipeline.screen("report")).toMatch(/^42/m);
  await pipeline.type("report", "cont", "Enter");
  await expect.poll(() => pipeline.screen("report")).toContain("lines in 2 files");
  await pipeline.type("report", ".exit", "Enter");
  expect((await pipeline.end()).steps).toMatchObject({
    count: { attempts: 1 },
    report: { status: "succeeded", attempts: 2 },
  });
});

describe("a script agent", () => {
  test("has a terminal, its folder, its arguments, its input and its memory", async () => {
    const hostile = 'it\'s "$(touch marker)" `touch marker`\n#{pane_id} {{ x }} é;';
    const ref = { $ref: "#/agents/1/output_schema" };
    const pipeline = new Pipeline(
      host,
      {
        global: { cleanup_on_start: true, templates: true },
        agents: [
          sh("a", 'cp data.json "$OUTPUT_FILE"'),
          sh("b", `echo x >> "$MEMORY_DIR/seen"; ${gives(2)}`, {
            memory: "persistent",
            output_schema: { type: "integer" },
          }),
          sh("one", `[ -t 0 ] && [ -t 1 ] && printf '%s|' "$PWD" "$V" "$LOG_LEVEL" "$@" && ${PASS_ON}`, {
            depends_on: ["a"],
            args: ["{{ state.steps.a.output }}", ""],
            env: { V: 7 },
            log_level: "DEBUG",
          }),
          sh("both", PASS_ON, { depends_on: ["a", "b"] }),
          sh("claimed", PASS_ON, {
            depends_on: ["a", "b"],
            input_schema: { type: "object", properties: { a: {}, n: ref } },
          }),
        ],
      },
      {
        files: {
          "data.json": `\ufeff${JSON.stringify(hostile)}`,
          "workspaces/old.txt": "",
          "workspaces/.memory/b/seen": "x\n",
        },
      },
    );
    expect((await pipeline.run()).status).toBe("succeeded");
    expect(pipeline.read("workspaces/one.log")).toBe(`${pipeline.folder}|7|DEBUG|${hostile}||\n`);
    expect(["one", "both", "claimed"].map((name) => pipeline.result(name))).toEqual([
      hostile,
      { a: hostile, b: 2 },
      { a: hostile, n: 2 },
    ]);
    expect(pipeline.read("workspaces/.memory/b/seen")).toBe("x\nx\n");
    expect([pipeline.has("marker"), pipeline.has("workspaces/old.txt")]).toEqual([false, false]);
  });

  test("that fails stops only its descendants, and `restart` reruns only them", async () => {
    const number = { type: "object", properties: { n: { type: "number" } } };
    const pipeline = new Pipeline(
      host,
      [
        sh("broken", "echo no such table >&2; exit 3"),
        sh("after", PASS_ON, { depends_on: ["broken"] }),
        sh("silent", ":"),
        sh("starved", PASS_ON, { depends_on: ["silent"] }),
        sh("last", ":", { output_schema: number }),
        sh("wrong", gives({ n: "1" }), { output_schema: number }),
        sh("flaky", `[ -e tried ] || { touch tried; exit 1; }; ${gives(1)}`, { retry_policy: { backoff_sec: 0 } }),
      ],
      { files: { "workspaces/silent_output.json": "1" } },
    );
    const { agents } = await pipeline.json(["up"], 1);
    expect(Object.fromEntries(agents.map((agent) => [agent.name, agent]))).toMatchObject({
      broken: { state: "failed", attempts: 1, error: "The agent exited with status 3: no such table" },
      after: { state: "pending" },
      silent: { state: "failed", error: expect.stringContaining("wrote no") },
      last: { state: "succeeded", warning: expect.stringContaining("wrote no") },
      wrong: { state: "failed", error: expect.stringContaining("output.n must be number") },
      flaky: { state: "succeeded", attempts: 2 },
    });
    expect(new Set(agents.map(({ pane }) => host.tmux("display", "-p", "-t", pane, "#{window_id}"))).size).toBe(2);

    pipeline.write("broken.sh", gives("mended"));
    host.tmux("kill-pane", "-t", agents[0].pane);
    const { steps } = await pipeline.run("restart", { agent: "broken" });
    expect(steps).toMatchObject({ after: { output: "mended" }, last: { attempts: 1 }, wrong: { attempts: 1 } });
    await expect(pipeline.call("restart", { agent: "brokn" })).rejects.toMatchObject({
      hint: 'Did you mean "broken"?',
    });
  });

  test("that times out ends with all it started; with --debug it has no timeout, and takes Ctrl-C itself", async () => {
    const children = `(trap '' TERM HUP; exec sleep 600) & echo $! > pids; (setsid sleep 600 & echo $! >> pids); wait`;
    const debugged = `trap '${gives("interrupted").replaceAll("'", "'\\''")}; exit 0' INT; sleep 2.5; echo > outlasted; read line`;
    const source = `if [ "$1" = --debug ]; then ${debugged}; else ${children}; fi`;
    const pipeline = new Pipeline(host, [sh("slow", source, { timeout_sec: 2 })]);
    expect((await pipeline.run()).steps.slow.error_code).toBe("timeout");
    expect((pipeline.read("pids").match(/\d+/g) ?? []).map(Number).filter(isAlive)).toEqual([]);
    await pipeline.call("restart", { agent: "slow", debug: true });
    await pipeline.wrote("outlasted");
    await pipeline.type("slow", "C-c");
    expect((await pipeline.end()).steps.slow.output).toBe("interrupted");
  });

  test("may print a great deal and give 16 MiB, but no more", async () => {
    const big = (bytes) => `{ printf '"'; head -c ${bytes - 2} /dev/zero | tr '\\0' x; printf '"'; } > "$OUTPUT_FILE"`;
    const pipeline = new Pipeline(host, [
      sh("big", `seq 50000; ${big(16 * MIB)}`),
      sh("size", 'wc -c < "$INPUT_FILE" > "$OUTPUT_FILE"', { depends_on: ["big"] }),
      sh("over", big(16 * MIB + 1)),
    ]);
    await pipeline.call("up");
    await expect.poll(async () => (await pipeline.call("status")).run.status).toBe("failed");
    expect(pipeline.result("size")).toBe(16 * MIB);
    expect((await pipeline.agent("over")).error).toContain("over the limit of 16 MiB");
    expect(pipeline.read("workspaces/big.log").split("\n")).toHaveLength(50_001);
  });
});

test("the panes follow .openrig.yaml, a second `up` joins the first, and `down` ends everything", async () => {
  const settings = `tmux:
  session_name: my.shop
  layout: even-vertical
  pane_options:
    - { name: a, height: 7, start_command: 'echo $$ > "$WORKSPACE_DIR/../beside"; exec sleep 600' }
`;
  const agents = [sh("a", gate("a")), sh("b", ":", { depends_on: ["a"] })];
  const pipeline = new Pipeline(host, agents, { files: { ".openrig.yaml": settings } });
  const ups = await Promise.all([pipeline.call("up"), pipeline.call("up")]);
  expect(ups.map(({ run, joined }) => [run.id, joined])).toEqual(
    [false, true].map((joined) => [ups[0].run.id, joined]),
  );
  await Promise.all([pipeline.wrote("a"), pipeline.wrote("beside")]);
  expect(host.tmux("list-panes", "-t", "=my-shop:", "-F", "#{@rig-title} #{pane_width}x#{pane_height}")).toMatch(
    /^a 200x7\na \(start_command\) 200x\d+\nb 200x\d+\n$/,
  );
  expect((await pipeline.rig("status")).stdout).toMatch(/^a +running +\d+ +[\d.]+m?s +workspaces\/a.log$/m);

  const namesake = new Pipeline(host, [sh("a", gives(1))], {
    files: { ".openrig.yaml": "tmux: { session_name: my.shop }" },
  });
  expect((await namesake.call("up")).attachArgv.at(-1)).toBe("=my-shop-2");
  pipeline.write("agents.yaml", "agents: [");
  expect((await pipeline.call("up")).warnings).toEqual([expect.stringContaining("has changed")]);
  expect((await pipeline.json(["down"])).status).toBe("canceled");
  expect(["a", "beside"].map((name) => isAlive(Number(pipeline.read(name))))).toEqual([false, false]);
  expect((await namesake.end()).status).toBe("succeeded");
});

test("an http agent waits for its health check, sends its input, and writes the reply", async () => {
  using server = await mockServer(({ url, body }, count) =>
    url === "/sick" || (url === "/health" && count < 3) ? { status: 503 } : { body: { got: body } },
  );
  const http = (name, more) => ({ name, type: "http", url: `${server.url}/${name}`, ...more });
  const pipeline = new Pipeline(host, [
    http("fetch"),
    http("publish", { depends_on: ["fetch"], health_check: { url: `${server.url}/health` } }),
    http("remove", { depends_on: ["publish"], method: "delete" }),
    http("never", { health_check: { url: `${server.url}/sick`, timeout_sec: 0.5 } }),
  ]);
  const { steps } = await pipeline.run();
  expect(server.requests.flatMap(({ method, url }) => (url === "/sick" ? [] : `${method} ${url}`))).toEqual([
    "GET /fetch",
    ...Array(3).fill("GET /health"),
    "POST /publish",
    "DELETE /remove",
  ]);
  expect(pipeline.result("publish")).toEqual({ got: '{"got":""}' });
  expect(JSON.parse(pipeline.result("remove").got)).toEqual(pipeline.result("publish"));
  expect(steps.never.error).toMatch(/health check did not give 200 within 0.5 s/);
});

test("agents get their secrets, and none is on a command line, in the database, a log or any output", async () => {
  using server = await mockServer(({ headers }) => ({ body: headers }));
  const env = { A: "{{ secrets.SHOP }}", API_KEY: "hush-written-out" };
  const halves = 'printf %s "$(echo $A | cut -c-3)"; sleep 0.1; echo $A | cut -c4-';
  const pipeline = new Pipeline(
    host,
    [
      sh(
        "print",
        `env; ${halves}; { cat /proc/*/cmdline || ps -eww -o args; } > commands; echo "$A $API_KEY $MY_TOKEN" > got; echo "\\"$A\\"" > "$OUTPUT_FILE"`,
        { env },
      ),
      { name: "call", type: "http", url: server.url, headers: { "X-A": env.A }, depends_on: ["print"] },
      sh("fail", 'echo "$A"; exit 1', { env }),
    ],
    { files: { "secrets.yaml": "SHOP: hush-in-the-file" }, env: { MY_TOKEN: "hush-from-caller" } },
  );
  const up = await pipeline.rig("up");
  expect(pipeline.read("got")).toBe("hush-in-the-file hush-written-out hush-from-caller\n");
  expect(server.requests[0].headers["x-a"]).toBe("hush-in-the-file");
  expect(pipeline.read("workspaces/print.log")).toMatch(/^A=\*\*\*$[\s\S]*^\*\*\*$/m);
  expect(pipeline.read("workspaces/print.log")).not.toContain("OPENRIG_AUTH_BEARER_TOKEN");
  expect(pipeline.read("commands")).toContain("print.sh");
  const written = ["print.log", "call.log", "fail.log"];
  const everything = [
    JSON.stringify([up, await pipeline.call("status"), await pipeline.call("check"), await pipeline.end()]),
    ...written.map((name) => pipeline.read(`workspaces/${name}`)),
    pipeline.read("commands"),
    readFileSync(join(host.home, "node.log"), "utf8"),
    host.tmux("list-buffers"),
    await databaseText(host),
  ];
  for (const text of everything) expect(text).not.toMatch(/hush-(in-the|written-out|from)/);
  const { pane } = await pipeline.agent("print");
  await expect.poll(() => host.tmux("show-options", "-p", "-t", pane)).not.toContain("hush");

  const { id } = await pipeline.end();
  await pipeline.call("up");
  await expect(resumeRun(host.client(), id, {})).rejects.toThrow("has a newer run");
  await pipeline.end();
});

test("when the node is killed, scripts go on and are found again, a GET is repeated and a POST is not", async () => {
  using server = await mockServer((_request, count) => (count > 1 ? { body: "done" } : undefined));
  await host.start();
  const pipeline = new Pipeline(host, [
    sh("ends", `${gate("ends")}; echo while away; ${gives(1)}`),
    sh("goes_on", `${gate("goes_on").replace("go ]", "later ]")}; ${gives(2)}`),
    sh("lost", gate("lost").replace("go ]", "never ]")),
    sh("sum", PASS_ON, { depends_on: ["ends", "goes_on"] }),
    { name: "get", type: "http", url: `${server.url}/get` },
    { name: "post", type: "http", url: `${server.url}/post`, method: "POST" },
  ]);
  await pipeline.call("up");
  await Promise.all(["ends", "goes_on", "lost"].map((name) => pipeline.wrote(name)));
  await expect.poll(() => server.requests).toHaveLength(2);
  const [ends, lost] = await Promise.all([pipeline.agent("ends"), pipeline.agent("lost")]);
  await host.kill();
  host.tmux("kill-pane", "-t", lost.pane);
  pipeline.write("go");
  await expect.poll(() => isAlive(ends.pid)).toBe(false);
  await host.start();
  await expect.poll(async () => (await pipeline.agent("ends")).state).toBe("succeeded");
  pipeline.write("later");
  expect(statusesOf(await pipeline.end())).toMatchObject({
    sum: "succeeded",
    get: "succeeded",
    post: "waiting",
    lost: "waiting",
  });
  expect(pipeline.result("sum")).toEqual({ ends: 1, goes_on: 2 });
  expect(pipeline.read("workspaces/ends.log")).toBe("while away\n");
  for (const name of ["ends", "goes_on", "lost"]) expect(pipeline.read(name)).toMatch(/^\d+\n$/);

  expect((await pipeline.json(["up"], 1)).status).toBe("waiting");
  expect(server.to("/post")).toHaveLength(1);
  expect((await pipeline.run("restart", { agent: "post" })).steps.post.output).toBe("done");
});

test("a script outlasts a clean stop, and the next node masks a secret that only its caller had", async () => {
  const source = `${gate("waits")}; printf '"%s"' "$MY_TOKEN" > "$OUTPUT_FILE"`;
  const pipeline = new Pipeline(host, [sh("waits", source)], { env: { MY_TOKEN: "hush-\u00e9-from-caller" } });
  await pipeline.call("up");
  await pipeline.wrote("waits");
  await host.stop();
  await host.start();
  pipeline.write("go");
  expect((await pipeline.end()).steps.waits).toMatchObject({ attempts: 1, output: "***" });
});
