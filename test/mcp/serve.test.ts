import { mkdirSync, readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { programPath } from "../../src/base/programs.js";
import { TOOLS } from "../../src/clients/mcp/tool.js";
import { Journal } from "../../src/features/agents/journal.js";
import { readIfThere, rigFile, submissions } from "../seats/support.js";
import { Host } from "../support/host.js";

let a;
let b;
let lead;
let coder;
const clients = [];

/** The SDK's client on `rig mcp serve`, with the name and token that a real seat was given. */
async function agentIn(host, env, options) {
  const client = new Client({ name: "test", version: "1" }, options);
  clients.push(client);
  const args = [programPath("rig"), "mcp", "serve"];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: { ...host.env, ...env } }));
  const answer = (failed) => async (name, input, options) => {
    const { isError = false, content } = await client.callTool({ name: `rig_${name}`, arguments: input }, options);
    expect(isError, content[0].text).toBe(failed);
    return JSON.parse(content[0].text);
  };
  return { client, call: answer(false), refusal: answer(true) };
}

const request = (id, method, params) => `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}\n`;

/** Sends these lines as they are to a server of its own, and gives the answers in order. */
async function exchange(...lines) {
  const { stdout } = await a.rig(["mcp", "serve"], { input: lines.join("") });
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .sort((x, y) => x.id - y.id);
}

async function boot(host, rig) {
  const members = [
    { id: "main", runtime: "stub" },
    { id: "qa", runtime: "stub" },
    { id: "sh", runtime: "terminal" },
  ];
  await host.json(["up", host.write("rig.yaml", rigFile(rig, members))], { env: { RIGMESH_STUB_LOG: host.folder } });
  await host.json(["send", `dev-sh@${rig}`, "--raw", `echo "$OPENRIG_SEAT_TOKEN" > token`]);
  await vi.waitUntil(() => readIfThere(`${host.folder}/token`).endsWith("\n"), 30_000);
  const token = readFileSync(`${host.folder}/token`, "utf8").trim();
  return agentIn(host, { OPENRIG_SESSION_NAME: `dev-sh@${rig}`, OPENRIG_SEAT_TOKEN: token });
}

beforeAll(async () => {
  [a, b] = await Promise.all([Host.start(), Host.start()]);
  await a.link(b);
  [lead, coder] = await Promise.all([boot(a, "one"), boot(b, "two")]);
});
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await Promise.all([a.destroy(), b.destroy()]);
});

test("every tool is described, and none types raw text or acts as another seat", async () => {
  const { tools } = await lead.client.listTools();
  for (const { name, description, annotations, inputSchema } of tools) {
    expect([name, description]).toEqual([expect.stringMatching(/^rig_[a-z_]+$/), expect.stringMatching(/\.$/)]);
    expect(annotations.readOnlyHint ?? annotations.destructiveHint).toBeTypeOf("boolean");
    expect(Object.keys(inputSchema.properties)).not.toContain("raw");
  }
  for (const extra of [{ raw: true }, { source: "dev-main@one" }]) {
    expect(await lead.refusal("send", { to: "dev-qa@one", text: "x", ...extra })).toMatchObject({
      error: "invalid_argument",
    });
  }
  expect(await lead.refusal("send", { to: "dev-sh@one", text: "ls" })).toMatchObject({
    error: "seat_takes_no_messages",
  });
});

test("the tool definitions stay within 14,800 characters, since every agent pays for them in every turn", async () => {
  const tools = TOOLS.map(({ definition }) => definition);
  expect(tools).toEqual(expect.arrayContaining((await lead.client.listTools()).tools));
  expect(JSON.stringify(tools).length).toBeLessThanOrEqual(14_800);
});

test("a client that speaks only revision 2026-07-28 is served", async () => {
  const { client, call, refusal } = await agentIn(a, {}, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
  expect((await client.listTools()).tools).toEqual((await lead.client.listTools()).tools);
  expect(client.getInstructions()).toBe(lead.client.getInstructions());
  expect(await call("ps", { rig: "one" })).toHaveLength(3);
  expect((await refusal("queue_show", { id: "nope" })).error).toBe("qitem_not_found");
});

test.each(["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])(
  "a client of revision %s is served",
  async (protocolVersion) => {
    const hello = { protocolVersion, capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const [greeting, listing] = await exchange(
      request(0, "initialize", JSON.stringify(hello)),
      request(1, "tools/list", "{}"),
    );
    expect(greeting.result.protocolVersion).toBe(protocolVersion);
    expect(listing.result.tools.map(({ name }) => name)).toContain("rig_send");
  },
);

test("arguments and answers keep long numbers, and data that is too deep is refused", async () => {
  const LONG = '{"post":1234567890123456789}';
  const deep = `${"[".repeat(20_000)}1234567890123456789${"]".repeat(20_000)}`;
  const call = (id, name, input) => request(id, "tools/call", `{"name":"rig_${name}","arguments":${input}}`);
  const texts = async (...calls) => (await exchange(...calls)).map(({ result }) => result.content[0].text);
  const { qitemId: id } = await lead.call("queue_create", { destination: "dev-sh@one", body: "Post it" });
  const [refused] = await texts(
    call(0, "queue_done", `{"id":"${id}","result":${deep}}`),
    call(1, "queue_done", `{"id":"${id}","result":${LONG}}`),
    call(2, "state_put", `{"task":"long","key":"k","payload":${LONG}}`),
  );
  expect(JSON.parse(refused)).toMatchObject({ error: "limit_exceeded", limit: 256 });
  expect(await texts(call(0, "queue_show", `{"id":"${id}"}`), call(1, "state_get", '{"task":"long"}'))).toEqual([
    expect.stringContaining(`"result":${LONG}`),
    expect.stringContaining(`"payload":${LONG}`),
  ]);
});

test("an item can be given an id, a task and an expiry", async () => {
  const wanted = {
    destination: "dev-sh@one",
    body: "Once",
    id: "once",
    task_id: "T-1",
    expires_at: "2099-01-01T00:00Z",
  };
  expect(await lead.call("queue_create", wanted)).toEqual(await lead.call("queue_create", wanted));
  expect(await lead.call("queue_show", { id: "once" })).toMatchObject({
    taskId: "T-1",
    expiresAt: "2099-01-01T00:00:00.000Z",
  });
  await lead.call("queue_update", { id: "once", state: "canceled" });
});

test("failures have the shape that they have everywhere", async () => {
  expect(await lead.refusal("queue_show", { id: "nope" })).toEqual({
    ...(await a.refusal(["queue", "show", "nope"])),
    hint: "See `rig_queue_list closed_too=true all_rigs=true`, or add `host` for the host that has it.",
  });
  expect(await lead.refusal("state_put", { task: "T", key: 1 })).toEqual({
    error: "invalid_argument",
    message: expect.stringMatching(/key: .*payload: /),
    hint: expect.stringContaining("task, key, payload"),
  });
  const forger = await agentIn(a, { OPENRIG_SESSION_NAME: "dev-main@one", OPENRIG_SEAT_TOKEN: "wrong" });
  expect(await forger.refusal("send", { to: "dev-qa@one", text: "x" })).toMatchObject({ error: "sender_forged" });
});

test("it sees and messages seats on both hosts, as its own seat", async () => {
  expect((await lead.call("whoami")).identity.sessionName).toBe("dev-sh@one");
  expect((await lead.call("ps", { host: b.id })).map((seat) => seat.canonicalSessionName)).toContain("dev-qa@two");
  expect((await lead.call("ps", { all_hosts: true, rig: "two" })).map((seat) => seat.host)).toEqual([b.id, b.id, b.id]);
  await lead.call("send", { to: `dev-main@two@${b.id}`, text: "Hello there" });
  await expect.poll(() => JSON.stringify(submissions(b.folder, "dev-main@two"))).toContain(`dev-sh@one@${a.id}`);
  await expect
    .poll(async () => (await lead.call("capture", { seat: `dev-main@two@${b.id}` })).content)
    .toContain("Hello there");
  expect(await lead.call("broadcast", { text: "Freeze", all_hosts: true })).toMatchObject({ sent: 4, failed: 0 });
});

test("an item goes to another host and through every verb to its end", async () => {
  const taking = coder.call("queue_next", { wait_seconds: 30 });
  const { qitemId: id } = await lead.call("queue_create", { destination: "dev-sh@two", host: b.id, body: "Fix it" });
  expect(await taking).toMatchObject({ qitemId: id, body: "Fix it", attempt: 1 });
  expect((await coder.call("queue_list", { mine: true })).items).toMatchObject([{ qitemId: id, summary: "Fix it" }]);
  await coder.call("queue_unclaim", { id });
  await coder.call("queue_claim", { id });
  expect(await coder.refusal("queue_done", { id, attempt: 1 })).toMatchObject({ error: "stale_attempt" });
  await coder.call("queue_block", { id, on: "external:the vendor" });
  await b.json(["queue", "resolve", id, "--decision", "Go on"]);
  await coder.call("queue_update", { id, note: "Nearly" });
  await coder.call("queue_done", { id, result: { tests: "green" } });
  await expect.poll(() => lead.call("queue_show", { id })).toMatchObject({ state: "done", result: { tests: "green" } });
  const verbs = (await coder.call("queue_transitions", { id })).map(({ verb }) => verb);
  expect(verbs.slice(-4)).toEqual(["block", "resolve", "update", "done"]);

  const own = await lead.call("queue_create", { destination: "dev-sh@one", body: "Review" });
  await lead.call("queue_claim", { id: own.qitemId });
  expect(await lead.call("queue_handoff", { id: own.qitemId, to: "dev-qa@two", host: b.id })).toMatchObject({
    closed: { state: "handed-off" },
    created: { destinationSession: "dev-qa@two", host: b.id },
  });
});

test("the chatroom is its own rig's unless it names another", async () => {
  const { cursor } = await lead.call("chatroom_history");
  const waiting = lead.call("chatroom_wait", { after: cursor });
  await coder.call("chatroom_send", { text: "Hi", rig: "one", host: a.id });
  expect((await waiting).lines).toMatchObject([{ body: "Hi", sender: `dev-sh@two@${b.id}` }]);
  await lead.call("chatroom_topic", { text: "Release" });
  expect((await lead.call("chatroom_topic")).body).toBe("Release");
  expect((await coder.call("chatroom_wait", { wait_seconds: 0.05 })).lines).toEqual([]);
});

test("state is shared across hosts", async () => {
  await lead.call("state_put", { task: "T", key: "plan", payload: null, if_absent: true });
  const change = { task: "T", key: "plan", payload: { steps: 2 }, depends_on: ["brief"], if_version: 1, host: a.id };
  await coder.call("state_put", change);
  expect(await coder.refusal("state_put", change)).toMatchObject({ error: "state_conflict", currentVersion: 2 });
  const latest = await lead.call("state_get", { task: "T", key: "plan" });
  expect(latest).toMatchObject({ payload: { steps: 2 }, dependencies: ["brief"], author: `dev-sh@two@${b.id}` });
  expect(await lead.call("state_get", { task: "T" })).toEqual([latest]);
  expect(await lead.call("state_history", { task: "T", key: "plan" })).toMatchObject([{ payload: null }, latest]);
});

test("at the end of its input it answers what it can, stops waiting, and exits", async () => {
  const calls = [{ name: "rig_ps" }, { name: "rig_queue_next", arguments: { wait_seconds: 50 } }].map(
    (params, id) => `${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params })}\n`,
  );
  const { code, stdout } = await a.rig(["mcp", "serve"], { input: calls.join("") });
  const answers = stdout
    .trim()
    .split("\n")
    .sort((x, y) => JSON.parse(x).id - JSON.parse(y).id);
  expect([code, ...answers]).toEqual([0, expect.stringContaining("dev-qa@one"), expect.stringContaining("canceled")]);
});

test("rig_run runs a workflow as the seat, and gives one that outlasts the wait by its id", async () => {
  const command = "while [ ! -e gate ]; do sleep 0.02; done";
  const steps = [{ name: "wait", action: "shell_exec", config: { command } }];
  const workflow = { inputs: { n: "integer" }, steps, outputs: { n: "{{ state.inputs.n }}" } };
  const file = a.write("flow.yaml", JSON.stringify(workflow));
  expect(await lead.call("run", { file, dry_run: true })).toMatchObject({ valid: true, steps: [{ name: "wait" }] });
  expect((await lead.refusal("run", { file, input: { n: "7" } })).error).toBe("invalid_input");
  expect((await lead.refusal("run", { file, id: "run-1" })).error).toBe("invalid_argument");
  expect((await coder.refusal("run", { file, host: a.id })).error).toBe("remote_denied");

  const { id, status } = await lead.call("run", { file, input: { n: 7 }, wait_seconds: 0.1 });
  expect(status).toBe("running");
  a.write("gate", "");
  expect(await lead.call("run", { id })).toMatchObject({ id, status: "succeeded", outputs: { n: 7 } });
  expect(await a.json(["list"])).toMatchObject([{ id, started_by: `dev-sh@one@${a.id}` }]);

  const { annotations } = (await lead.client.listTools()).tools.find(({ name }) => name === "rig_run");
  expect(annotations).toMatchObject({ readOnlyHint: false, destructiveHint: true });
});

test("a seat counts as having its tools only once their list is out, however slow its node is", async () => {
  const journal = new Journal(`${a.folder}/agent`);
  mkdirSync(journal.folder);
  const client = new Client({ name: "test", version: "1" });
  clients.push(client);
  const args = [programPath("seat-tools"), journal.folder];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: a.env }));
  process.kill(a.pid, "SIGSTOP");
  try {
    const listed = client.listTools();
    await vi.waitUntil(() => journal.catchUp() && journal.report.hasTools, 30_000);
    // One turn of the event loop reads whatever is already in the pipe.
    await setImmediate();
    expect(await Promise.race([listed.then(() => "listed"), setImmediate("pending")])).toBe("listed");
  } finally {
    process.kill(a.pid, "SIGCONT");
  }
});
