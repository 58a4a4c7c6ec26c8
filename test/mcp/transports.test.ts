import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { createMcpHandler } from "@modelcontextprotocol/server";
import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { LIMITS, MIB } from "../../src/api/limits.js";
import { unquoteLongNumbers } from "../../src/base/json.js";
import { packagePath } from "../../src/base/programs.js";
import { wholeEvents } from "../../src/platform/mcp/http-channel.js";
import { Project } from "../runs/support.js";
import { certificateFor } from "../support/certificate.js";
import { Host } from "../support/host.js";
import "../support/seed.js";
import { statelessServer } from "./stateless-server.mjs";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const program = (...args) => ({ command: process.execPath, args });
const step = (name, tool, args, more) => ({
  name,
  action: "mcp_call",
  on_failure: "skip",
  config: { server: "s", tool, arguments: args },
  ...more,
});
const project = (server, steps, options) => new Project(host, { mcp_servers: { s: server }, steps }, options);

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const WHERE = [step("one", "where", { region: "Zürich" })];
const THERE = { error: null, output: { content: [{ type: "text", text: "in Zürich" }] } };

test("a server of revision 2026-07-28 alone, over stdio", async () => {
  const { error, output } = (await project(program(packagePath("test/mcp/stateless-server.mjs")), WHERE).run()).steps
    .one;
  expect({ error, output }).toEqual(THERE);
});

test("a server of revision 2026-07-28 alone, through the caller's proxy and by the caller's certificate", async () => {
  const handler = createMcpHandler(statelessServer, { legacy: "reject" });
  const identity = await certificateFor("tools.test");
  const origin = createSecureServer(identity, async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
    const reply = await handler.fetch(new Request("https://tools.test/mcp", { method, headers, body }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  });
  const proxy = createServer().on("connect", (_request, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    origin.emit("connection", socket);
  });
  const HTTPS_PROXY = await listen(proxy);
  const call = async (env) => (await project({ url: "https://tools.test/mcp" }, WHERE, { env }).run()).steps.one;
  const { error, output } = await call({ HTTPS_PROXY, SSL_CERT_FILE: host.write("tools.pem", identity.cert) });
  expect({ error, output }).toEqual(THERE);
  // The first caller's connection is still open.
  expect((await call({ HTTPS_PROXY })).error).toContain("self-signed certificate");
});

/** Answers a line of JSON without parsing its data, so that it rounds no number. It is also run as a program's source. */
function answerLine(line) {
  const { id, method, params } = JSON.parse(line);
  const results = {
    initialize: '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}',
    "tools/list": '{"tools":[]}',
    mint: '{"content":[],"structuredContent":{"id":1234567890123456789}}',
    show: `{"content":[{"type":"text","text":${JSON.stringify(/"arguments":(\{.*?\})/.exec(line)?.[1])}}]}`,
    deep: `{"content":[],"structuredContent":{"a":${"[".repeat(20_000)}${"]".repeat(20_000)}}}`,
  };
  return id === undefined ? "" : `{"jsonrpc":"2.0","id":${id},"result":${results[params?.name ?? method]}}\n`;
}

function httpServer(type, frame) {
  const server = createServer(async (request, response) => {
    const line = Buffer.concat(await request.toArray()).toString();
    const answer = line && answerLine(line);
    if (!answer) return response.writeHead(line ? 202 : 405).end();
    const body = line.includes('"silent"') ? "" : frame(answer);
    response.writeHead(200, { "content-type": type, "content-encoding": "gzip" }).end(gzipSync(body));
  });
  return listen(server).then((url) => ({ url }));
}

const asEvents = () => httpServer("text/event-stream", (json) => `: 1234567890123456789\r\ndata: ${json}\r\n`);
const source = `require("readline").createInterface(process.stdin).on("line", (line) => process.stdout.write((${answerLine})(line)))`;

test.each([
  ["stdio", () => program(host.write("lines.cjs", source))],
  ["packed JSON", () => httpServer("application/json", (json) => `\ufeff${json}`)],
  ["packed events", asEvents],
])("over %s, a long number keeps its digits both ways, and deep nesting is refused", async (_, serve) => {
  const { steps } = await project(await serve(), [
    step("mint", "mint"),
    step("show", "show", "{{ state.steps.mint.output.structuredContent }}", { depends_on: ["mint"] }),
    step("deep", "deep", {}, { depends_on: ["show"] }),
  ]).run();
  expect(steps.show.error ?? steps.show.output.content[0].text).toBe('{"id":1234567890123456789}');
  expect(steps.deep.error).toContain("nested over the limit");
});

test("a stream that ends without its answer fails the call at once", async () => {
  const { steps } = await project(await asEvents(), [step("one", "silent")]).run();
  expect(steps.one.error).toContain("lost the connection");
});

test("a program runs under its caller's umask and PATH", async () => {
  const script = `#!/bin/sh\numask > mask\nexec ${process.execPath} ${host.write("lines.cjs", source)}\n`;
  host.write("own/own-server", script, { mode: 0o755 });
  const served = project({ command: "own-server" }, [step("one", "mint")]);
  const rig = `umask 027; PATH=${host.folder}/own:$PATH exec "$@"`;
  const args = [
    "-c",
    rig,
    "sh",
    process.execPath,
    packagePath("dist/bin/rig.cjs"),
    "mcp",
    "call",
    "s",
    "mint",
    "--json",
  ];
  const { stdout } = await promisify(execFile)("/bin/sh", args, { cwd: served.folder, env: host.env });
  expect(served.read("mask")).toBe("0027\n");
  expect(stdout).toMatch(/"id": ?1234567890123456789\b/);
});

async function joined(chunks) {
  let text = "";
  for await (const events of wholeEvents(chunks)) text += events;
  return text;
}

test("events pass whole and unchanged, however they are split", async () => {
  const line = fc.constantFrom(
    'data: {"a": 1234567890123456789}',
    'data: "é\u2028"',
    "id: 1234567890123456789",
    ": hi",
  );
  const stream = fc
    .tuple(fc.array(fc.array(line, { minLength: 1 })), fc.constantFrom("\n", "\r\n", "\r"))
    .map(([events, end]) => events.map((lines) => lines.join(end) + end + end).join(""));
  await fc.assert(
    fc.asyncProperty(stream, fc.integer({ min: 1, max: 40 }), async (text, size) => {
      const chunks = text.match(new RegExp(`[^]{1,${size}}`, "g")) ?? [];
      expect(unquoteLongNumbers(await joined(chunks))).toBe(text);
    }),
  );
});

test("the limit is on each event of a stream, not on their sum", async () => {
  const chunks = (end) => Array(LIMITS.outputJsonBytes / MIB + 1).fill(`data: ${"x".repeat(MIB)}${end}`);
  expect((await joined(chunks("\n\n"))).length).toBeGreaterThan(LIMITS.outputJsonBytes);
  await expect(joined(chunks("\n"))).rejects.toMatchObject({ code: "limit_exceeded" });
});
