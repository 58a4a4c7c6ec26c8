import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { packagePath, programPath } from "../../src/base/programs.js";
import { isAlive, Project } from "../runs/support.js";
import { callTool, cancelRun } from "../support/calls.js";
import { Host, TOKEN } from "../support/host.js";
import { freePort } from "../support/ports.js";

const EVERYTHING = packagePath("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const UNRULY = packagePath("test/mcp/unruly-server.mjs");
const unruly = (more) => ({ command: process.execPath, args: [UNRULY], ...more });
const step = (name, tool, args, more = {}) => ({
  name,
  action: "mcp_call",
  ...more,
  config: { server: "s", tool, arguments: args, ...more.config },
});
const jsonLines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

/** A project whose one server is `s`. */
class Served extends Project {
  constructor(server, steps = [step("unused", "env")], options) {
    super(host, { mcp_servers: { s: server }, steps }, options);
  }

  call(tool, args, options) {
    return callTool(this.client, "s", tool, args, { directory: this.folder, task: this.name, ...options });
  }

  refusal(tool, args, options) {
    return this.call(tool, args, options).then(expect.unreachable, (error) => error);
  }

  notes(key) {
    return jsonLines(this.read("calls")).filter((entry) => key in entry);
  }

  async records() {
    return (await host.json(["state", "history", this.id ?? this.name, "mcp:s"])).map(({ payload }) => payload);
  }
}

const serverLog = () => readFileSync(join(host.home, "mcp/s.log"), "utf8");

/** Starts an HTTP server that ends with the test. */
async function listening(args, options) {
  const child = spawn(process.execPath, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const stop = () => {
    child.kill("SIGKILL");
    return exited;
  };
  onTestFinished(stop);
  let said = "";
  child.stderr.on("data", (chunk) => {
    said += chunk;
  });
  await expect.poll(() => said, { timeout: 60_000 }).toContain("listening");
  return stop;
}

describe("the reference server", () => {
  const steps = [
    step("weather", "get-structured-content", { location: "Chicago" }),
    step(
      "sum",
      "get-sum",
      { a: "{{ state.steps.weather.output.structuredContent.humidity }}", b: 1000 },
      { depends_on: ["weather"] },
    ),
    step("echo", "echo", { message: "{{ state.inputs.text }}" }),
  ];
  const text = 'a "quoted"\nline {{ env.HOME }} é';

  async function exercise(project) {
    const run = await project.run({ text });
    expect(run.error).toBeNull();
    const { humidity } = run.steps.weather.output.structuredContent;
    expect(run.steps.sum.output.content[0].text).toContain(` is ${humidity + 1000}`);
    expect(run.steps.echo.output).toEqual({ content: [{ type: "text", text: `Echo: ${text}` }] });

    const wrong = await project.refusal("get-sun", {}, { task: project.id });
    expect(wrong).toMatchObject({ code: "mcp_tool_error", hint: 'Did you mean "get-sum"?' });
    const records = await project.records();
    expect(records.map(({ outcome }) => outcome)).toEqual(["succeeded", "succeeded", "succeeded", "failed"]);
    const echo = records.find(({ tool }) => tool === "echo");
    expect(echo).toMatchObject({
      step: "echo",
      arguments: { message: text },
      duration_ms: expect.any(Number),
      attempts: 1,
    });
    const lines = jsonLines(serverLog()).filter(({ request_id }) => request_id === echo.request_ids[0]);
    expect(lines).toMatchObject([
      { event: "request", task: project.id },
      { event: "response", outcome: "succeeded" },
    ]);
  }

  test("over stdio, from steps and from the command line", async () => {
    const project = new Served({ command: process.execPath, args: [EVERYTHING, "stdio"] }, steps);
    await exercise(project);
    const args = ["mcp", "call", "s", "echo", "--args", '{"message": "hi"}'];
    expect(await host.rig(args, { cwd: project.folder })).toMatchObject({ code: 0, stdout: "Echo: hi\n" });
    expect(jsonLines(serverLog()).filter(({ event }) => event === "connect")).toHaveLength(1);
  });

  test("over HTTP, and through a restart that forgets the session", async () => {
    const port = await freePort();
    const args = ["--require", packagePath("test/mcp/loopback.cjs"), EVERYTHING, "streamableHttp"];
    const start = () => listening(args, { env: { PORT: String(port) } });
    const stop = await start();
    const project = new Served({ url: "{{ env.BASE }}/mcp" }, steps, { env: { BASE: `http://127.0.0.1:${port}` } });
    await exercise(project);
    await stop();
    await start();
    expect((await project.call("echo", { message: "back" })).content[0].text).toBe("Echo: back");
  });
});

test("a server gets its caller's environment and its file's folder, and is shared only with the same", async () => {
  const project = new Served(unruly({ env: { COUNT: 3, FROM: "{{ env.DOT }}" } }), undefined, {
    env: { WHO: "first" },
    files: { ".env": "DOT=dotted" },
  });
  const seen = async (client = project.client) =>
    JSON.parse((await callTool(client, "s", "env", {}, { file: project.file })).content[0].text);
  const [env] = await Promise.all([seen(), seen(), seen()]);
  expect(env).toMatchObject({ WHO: "first", COUNT: "3", FROM: "dotted", cwd: project.folder });
  expect(Object.keys(env).filter((name) => /BEARER|DATABASE_URL/.test(name))).toEqual([]);
  expect(project.notes("started")).toHaveLength(1);
  expect(await seen(host.client({ env: { WHO: "second" } }))).toMatchObject({ WHO: "second" });
});

test("an edited server is started anew", async () => {
  const files = { "server.mjs": readFileSync(UNRULY) };
  const project = new Served(unruly({ args: ["server.mjs"] }), undefined, { files });
  await project.call("env");
  project.write("server.mjs", project.read("server.mjs").replace("cwd:", "edited:"));
  expect((await project.call("env")).content[0].text).toContain('"edited"');
});

test("secrets reach the server, and no result, error, record or log", async () => {
  const secrets = { SHOP_TOKEN: "from-the-caller", OWN_KEY: "from-the-file", FILED: "from-secrets-yaml" };
  const steps = [
    step("told", "env", { word: "{{ secrets.FILED }}" }),
    step("leaks", "leak", { fail: true }, { depends_on: ["told"] }),
  ];
  const project = new Served(unruly({ env: { OWN_KEY: secrets.OWN_KEY } }), steps, {
    env: { SHOP_TOKEN: secrets.SHOP_TOKEN },
    files: { "secrets.yaml": `FILED: ${secrets.FILED}` },
  });
  const run = await project.run();
  expect(run.steps.leaks.error).toBe("The tool leak of s failed: *** ***");
  expect(JSON.parse(run.steps.told.output.content[0].text).args).toEqual({ word: "***" });
  expect((await project.call("leak")).content[0].text).toBe("*** ***");
  await expect.poll(serverLog).toContain("using *** and ***");
  const all = [run, await project.records(), await host.json(["logs", "--task", project.id])];
  const shown = JSON.stringify(all) + serverLog() + readFileSync(join(host.home, "node.log"), "utf8");
  expect([...Object.values(secrets), TOKEN].filter((secret) => shown.includes(secret))).toEqual([]);
});

describe("a call is repeated", () => {
  test("not if it may have had its effect", async () => {
    const project = new Served(unruly());
    const crash = await project.refusal("crash");
    expect(crash.message).toBe("The MCP server s exited with code 7: out of memory");
    expect(crash.hint).toContain("may have run");
    expect(project.notes("tool")).toHaveLength(1);
    expect(await project.records()).toMatchObject([{ tool: "crash", outcome: "failed", attempts: 1 }]);
  });

  test("if it never arrived, or the tool only reads", async () => {
    const project = new Served(unruly({ env: { FAILED_STARTS: 2 } }));
    await project.call("env");
    await project.call("read_crash_twice");
    expect(await project.records()).toMatchObject(Array(2).fill({ outcome: "succeeded", attempts: 3 }));
    const metas = project
      .notes("tool")
      .slice(1)
      .map(({ meta }) => meta);
    expect(new Set(metas.map((meta) => meta["rigmesh/idempotency-key"])).size).toBe(1);
    expect(new Set(metas.map((meta) => meta["rigmesh/request-id"])).size).toBe(3);
  });

  test.each([
    [{ idempotent: true }, 3],
    [{ retry_policy: { max_attempts: 2, backoff_sec: 0 } }, 2],
  ])("as a step asks with %j", async (asks, times) => {
    const project = new Served(unruly(), [step("one", "crash", {}, asks)]);
    expect((await project.run()).status).toBe("failed");
    expect(project.notes("tool")).toHaveLength(times);
  });

  test("on a new server after a timeout, which a step sets for each attempt", async () => {
    const project = new Served(unruly(), [step("one", "read_freeze_once", {}, { config: { timeout: 3 } })]);
    await project.call("env");
    expect((await project.run()).steps.one.output.content[0].text).toBe("thawed");
    expect(isAlive(project.notes("started")[0].pid)).toBe(false);
    const hung = await project.refusal("hang", {}, { timeoutSec: 0.2 });
    expect(hung).toMatchObject({ code: "timeout", hint: expect.stringContaining("not called again") });
  });

  test("over HTTP while nothing listens, and not once the server dies under it", async () => {
    const port = await freePort();
    const project = new Served({ url: `http://me:open%20sesame@127.0.0.1:${port}/`, headers: { "X-Team": "a" } });
    expect((await project.refusal("crash")).message).toMatch(/cannot be reached.*ECONNREFUSED/);
    await listening([UNRULY, port], { cwd: project.folder });
    expect((await project.refusal("crash", {}, { timeoutSec: 600 })).message).toContain("lost the connection");
    expect((await project.records()).map(({ attempts }) => attempts)).toEqual([3, 1]);
    expect(project.notes("tool")[0].headers).toMatchObject({
      "x-team": "a",
      authorization: `Basic ${btoa("me:open sesame")}`,
    });
  });
});

test("mistakes are named before anything runs", async () => {
  const refused = async (server, steps) => (await new Served(server, steps).start().catch((error) => error)).message;
  expect(await refused({ command: "x", url: "http://127.0.0.1" })).toContain("either a program or an address");
  expect(await refused({ url: "{{ env.NOT_SET }}" })).toContain("NOT_SET is not set");
  expect(await refused(unruly({ args: ["{{ state.inputs.x }}"] }))).toContain("cannot use their data");
  expect(await refused(unruly(), [step("one", "env", "a=1")])).toContain("These arguments are text");
  expect(await refused(unruly(), [step("one", "env", {}, { config: { server: "t" } })])).toContain('no MCP server "t"');

  const project = new Served({ command: "./not-there" });
  expect((await project.refusal("env")).code).toBe("program_not_found");
  expect((await project.refusal("env", [1])).code).toBe("invalid_argument");
  expect((await project.refusal("env", {}, { task: "two\nlines" })).code).toBe("invalid_argument");
  expect(await project.records()).toMatchObject([{ attempts: 1 }]);
  project.write("other.yaml", JSON.stringify({ mcp_servers: { s: unruly() } }));
  expect((await project.refusal("env")).message).toMatch(/^Both .*flow.yaml and .*other.yaml/);
});

test("a large result arrives whole, and one past the limit is refused", async () => {
  const project = new Served(unruly());
  expect((await project.call("flood", { mib: 4 })).content[0].text === "é".repeat(2 ** 21)).toBe(true);
  expect((await project.refusal("flood", { mib: 34 })).code).toBe("limit_exceeded");
});

test("a rig's servers serve workflows, and another host that may manage this one", async () => {
  const other = await Host.start();
  onTestFinished(() => other.destroy());
  const servers = `\nmcp_servers: ${JSON.stringify({ shared: unruly() })}\n`;
  const rig = `name: tools\npods: [{ id: dev, members: [{ id: sh, runtime: terminal }] }]${servers}`;
  await Promise.all([other.link(host), host.json(["up", host.write("tools/rig.yaml", rig)])]);
  const project = new Project(host, { steps: [step("one", "env", {}, { config: { server: "shared" } })] });
  expect((await project.run()).status).toBe("succeeded");

  const call = ["mcp", "call", "shared", "env", "--task", "far", "--host", host.id];
  expect((await other.refusal(call)).error).toBe("remote_denied");
  await host.json(["host", "allow", other.id, "manage"]);
  const env = JSON.parse((await other.json(call)).content[0].text);
  expect([env.OPENRIG_HOME, env.OPENRIG_AUTH_BEARER_TOKEN]).toEqual([host.home, undefined]);
  expect(await host.json(["state", "get", "far", "mcp:shared"])).toMatchObject({
    author: expect.stringContaining(other.id),
  });
});

test("no process of a server outlives a cancel, a crash, a killed node or a stopped one", async () => {
  const project = new Served(unruly(), [step("one", "hang")]);
  const clinging = async () => [
    Number((await project.call("cling")).content[0].text),
    project.notes("started").at(-1).pid,
  ];

  let pids = await clinging();
  await project.start();
  await expect.poll(() => project.notes("tool")).toHaveLength(2);
  await cancelRun(project.client, project.id);
  expect(pids.filter(isAlive)).toEqual([]);
  expect(await project.records()).toMatchObject([{ outcome: "canceled" }]);

  pids = await clinging();
  await project.refusal("crash");
  expect(pids.filter(isAlive)).toEqual([]);

  pids = await clinging();
  await host.kill();
  await host.start();
  await expect.poll(() => pids.filter(isAlive)).toEqual([]);

  pids = await clinging();
  await host.stop();
  expect(pids.filter(isAlive)).toEqual([]);
});

test("the node's own bundle holds nothing of the SDK", () => {
  expect(readFileSync(programPath("daemon"), "utf8")).not.toContain("@modelcontextprotocol");
});
