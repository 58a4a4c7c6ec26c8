import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Pipeline } from "../pipeline/support.js";
import { databaseText, mockServer, Project, shell } from "../runs/support.js";
import { Host } from "../support/host.js";
import { inside, upStubs } from "../support/seats.js";

let host;
beforeAll(async () => {
  host = await Host.create();
});
afterAll(() => host.destroy());

test("the node keeps none of the pipes of the shell that started it", async () => {
  const child = host.spawn(["ps"], { stdio: [...Array(63).fill("ignore"), "pipe"] });
  let closed = false;
  child.stdio[63].resume().on("close", () => {
    closed = true;
  });
  expect(await once(child, "exit")).toEqual([0, null]);
  await expect.poll(() => closed).toBe(true);
  expect(await host.json(["daemon", "status"])).toMatchObject({ running: true });
});

test("a shared flag counts wherever it stands", async () => {
  expect((await host.rig(["--json", "ps"])).stdout).toBe("[]\n");
  for (const args of [
    ["--host", "far", "queue", "list"],
    ["queue", "--host=far", "list"],
    ["outbox", "--host", "far", "release"],
  ]) {
    expect(await host.refusal(args)).toMatchObject({ error: "unknown_host" });
  }
});

test("a file of the wrong kind, or a name that is nothing, is told what would work", async () => {
  const rig = host.write("kinds/rig.yaml", "name: x\npods: []\n");
  const agent = host.write("kinds/agent.yaml", "name: x\nprofiles: {}\n");
  const refusals = await Promise.all(
    [
      ["run", rig],
      ["validate", agent],
      ["up", "pai"],
      ["up", "-"],
    ].map((args) => host.refusal(args)),
  );
  expect(refusals.map(({ message, hint }) => `${message} ${hint}`)).toEqual(
    [/is a rig file.*rig up/, /is an agent file.*agent_ref/, /Did you mean pair\?.*team/, /cannot come from stdin/].map(
      (pattern) => expect.stringMatching(pattern),
    ),
  );
});

test("no path, number or place for the output is taken for a fault of ours", async () => {
  const file = host.write("plain", "");
  const pipeline = host.write("under/agents.yaml", `agents: [{ name: a, type: script, path: "${file}/a.sh" }]`);
  expect(await host.refusal(["backup", `${file}/backup`])).toMatchObject({ error: "file_not_found" });
  expect(await host.refusal(["validate", pipeline])).toMatchObject({ problems: [{ line: 1 }] });
  expect(await host.json(["events", "--kind", "none", "--limit", "999999999999"])).toEqual([]);
  const readOnly = openSync(file, "r");
  const unwritten = host.spawn(["ps"], { stdio: ["ignore", readOnly, "ignore"] });
  closeSync(readOnly);
  expect(await once(unwritten, "exit")).toEqual([1, null]);
});

test("a message to a pool is told of its replicas and of items", async () => {
  await upStubs(host, "pool", [{ id: "main", runtime: "stub", replicas: 1 }]);
  expect((await host.refusal(["send", "dev-main@pool", "hello"])).hint).toMatch(/dev-main-1@pool.*queue create/);
  await host.json(["down", "pool"]);
});

test("items that are not one a line are refused whole, with the cause", async () => {
  const item = '{"destination": "human@host", "body": "x"}';
  const refusal = (input) => host.refusal(["queue", "create", "--from-file", "-"], { input });
  expect((await refusal(`\uFEFF[\n${item},\n${item}\n]`)).hint).toContain("jq -c '.[]'");
  expect((await refusal(`${item}\r${item}\r`)).message).toContain("only CR");
  expect(await host.json(["queue", "list"])).toEqual([]);
});

test("`status` and `down` take a rig's file, and a send waits for a seat that is starting", async () => {
  const command = ["sh", "-c", "while [ ! -e go ]; do sleep 0.02; echo .; done; printf '\\033[?2004h'; cat"];
  const { file } = await upStubs(host, "slow", [{ id: "main", command }]);
  const began = Date.now();
  expect(await host.json(["send", "dev-main@slow", "hello"])).toMatchObject({ status: "held" });
  expect(Date.now() - began).toBeGreaterThanOrEqual(2000);
  host.write("go", "");
  await expect.poll(() => host.json(["outbox"])).toEqual([]);

  expect((await host.rig(["status", file])).stdout).toMatch(/dev-main@slow[\s\S]*tmux -S \S+ -u attach/);
  expect(await host.json(["down", file])).toMatchObject({ stopped: 1 });
});

test("in a seat, --source may only repeat the seat's name", async () => {
  const seat = await inside(host, "dev-main@own");
  const sending = (source) => ["send", "human@host", "hello", "--source", source];
  expect(await host.refusal(sending("dev-other@own"), seat)).toMatchObject({ error: "sender_forged" });
  expect(await host.json(sending("dev-main@own"), seat)).toMatchObject({ ok: true });
  await host.json(["inbox", "dismiss", "--all"]);
  await host.json(["down", "own"]);
});

test("a failed run is in the inbox until it is dismissed or succeeds", async () => {
  const project = new Project(host, { steps: [shell("check", "test -e mended")] });
  const { id } = await project.run();
  const entry = { subject: id, kind: "step", body: expect.stringContaining("check") };
  expect(await host.json(["inbox"])).toMatchObject([entry]);
  expect(await host.json(["inbox", "dismiss", id])).toEqual({ dismissed: 1 });
  expect(await host.json(["inbox"])).toEqual([]);
  await project.resume({});
  expect(await host.json(["inbox"])).toMatchObject([entry]);
  project.write("mended");
  await project.resume({});
  expect(await host.json(["inbox"])).toEqual([]);
});

test("a credential that a workflow spells out reaches its server, and is never stored", async () => {
  using server = await mockServer(({ headers }) => ({ body: headers }));
  const headers = { Authorization: "Bearer spelled-out-1", "X-Api-Key": "spelled-out-2" };
  const run = await new Project(host, {
    mcp_servers: {
      program: { command: "cat", env: { GITHUB_TOKEN: "spelled-out-3" } },
      remote: { url: server.url, headers: { Authorization: "Bearer spelled-out-4" } },
    },
    steps: [{ name: "get", action: "http_get", config: { url: server.url, headers } }],
  }).run();
  expect(run.status).toBe("succeeded");
  expect(server.requests[0].headers).toMatchObject({
    authorization: headers.Authorization,
    "x-api-key": "spelled-out-2",
  });
  expect(await databaseText(host)).not.toContain("spelled-out-");
});

test("a secret in an agent's args reaches it with a warning, and is masked in its log", async () => {
  const pipeline = new Pipeline(
    host,
    `global: { working_dir: out }
agents: [{ name: a, type: script, path: a.sh, args: [--token, "{{ secrets.T }}"] }]`,
    { files: { "a.sh": 'echo "$2"; printf %s "$2" > got', "secrets.yaml": "T: argument-secret" } },
  );
  const { warnings, attachCommand } = await pipeline.json(["up"]);
  expect(warnings.join()).toContain("list of processes");
  expect(attachCommand).toMatch(/^tmux -S .* attach/);
  expect([pipeline.read("got"), pipeline.read("out/a.log")]).toEqual(["argument-secret", "***\n"]);
  expect(await databaseText(host)).not.toContain("argument-secret");
});
