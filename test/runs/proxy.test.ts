import { execFile } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { programPath } from "../../src/base/programs.js";
import { proxyFor } from "../../src/platform/http/proxy.js";
import { Pipeline, sh } from "../pipeline/support.js";
import { certificateFor } from "../support/certificate.js";
import { Host } from "../support/host.js";
import { mockServer, Project, shell } from "./support.js";

test.each([
  ["http://api.test", "", true],
  ["http://localhost:8001", "", false],
  ["http://[::1]", "", false],
  ["http://api.test", "*", false],
  ["http://a.api.test", "other, API.test", false],
  ["http://a.api.test", "*.api.test", false],
  ["http://myapi.test", "api.test", true],
  ["http://api.test", "api.test:80", false],
  ["http://api.test:81", "api.test:80", true],
  ["http://10.1.2.3", "10.0.0.0/8", false],
  ["http://11.1.2.3", "10.0.0.0/8,10.0.0.0/99", true],
  ["https://api.test", "", false],
])("%s with NO_PROXY=%j goes through HTTP_PROXY: %s", (url, NO_PROXY, through) => {
  expect(proxyFor(new URL(url), { HTTP_PROXY: "proxy:3128", NO_PROXY })?.href).toBe(
    through ? "http://proxy:3128/" : undefined,
  );
});

let host;
let nodesProxy;
let nodesOwn;
const echo = ({ url, headers }, response) =>
  response.end(JSON.stringify([url, headers.host, "proxy-authorization" in headers]));

/** The node is started with a proxy and trust of its own, which no run of another caller may get. */
beforeAll(async () => {
  [host, nodesProxy, nodesOwn] = await Promise.all([
    Host.create(),
    mockServer(() => ({})),
    certificateFor("127.0.0.1"),
  ]);
  const env = {
    HTTP_PROXY: nodesProxy.url,
    NO_PROXY: "*",
    NODE_EXTRA_CA_CERTS: host.write("node.pem", nodesOwn.cert),
    NODE_TLS_REJECT_UNAUTHORIZED: "0",
  };
  await host.json(["daemon", "start"], { env });
});
afterAll(async () => {
  nodesProxy[Symbol.dispose]();
  await host.destroy();
});

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

async function fetched(urls, env, files) {
  const steps = Object.entries(urls).map(([name, url]) => ({
    name,
    action: "http_get",
    config: { url },
    on_failure: "skip",
  }));
  return (await new Project(host, { steps }, { env, files }).run()).steps;
}

test("HTTP steps go through the caller's proxy, and TLS is still checked end to end", async () => {
  const identity = await certificateFor("api.test");
  const origin = createSecureServer(identity, echo);
  const proxy = createServer(echo).on("connect", ({ url, headers }, socket) => {
    const allowed = headers["proxy-authorization"] === `Basic ${btoa("me:p@ss")}` && url !== "denied.test:443";
    if (!allowed) return socket.end("HTTP/1.1 403 No\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    origin.emit("connection", socket);
  });
  const address = `http://me:p%40ss@${await listen(proxy)}`;
  const urls = {
    plain: "http://api.test/a?b=1",
    secure: "https://api.test/a?b=1",
    impostor: "https://other.test/",
    denied: "https://denied.test/",
  };
  const env = { http_proxy: address, HTTPS_PROXY: address, NODE_EXTRA_CA_CERTS: "ca.pem" };
  expect(await fetched(urls, env, { "ca.pem": identity.cert })).toMatchObject({
    plain: { output: [urls.plain, "api.test", true] },
    secure: { output: ["/a?b=1", "api.test", false] },
    impostor: { error: expect.stringContaining("does not match") },
    denied: { error: expect.stringMatching(/through the proxy 127.*403/) },
  });
  expect(nodesProxy.requests).toEqual([]);
});

test("ALL_PROXY may name a SOCKS proxy, which is given the host's name", async () => {
  const origin = createServer(echo);
  let asked;
  const proxy = createTcpServer(async (socket) => {
    await once(socket, "data");
    socket.write(Buffer.of(5, 0));
    [asked] = await once(socket, "data");
    socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    origin.emit("connection", socket);
  });
  const { one } = await fetched({ one: "http://api.test/a" }, { ALL_PROXY: `socks5h://${await listen(proxy)}` });
  expect([one.error, one.output]).toEqual([null, ["/a", "api.test", false]]);
  expect(asked.toString("latin1")).toContain("api.test");
});

test("a server is trusted by the caller's variables, and never by the node's", async () => {
  const url = `https://${await listen(createSecureServer(nodesOwn, (_, response) => response.end("fine")))}`;
  const file = host.write("trusted/0123abcd.0", `A comment\r\n${nodesOwn.cert.replaceAll("\n", "\r\n")}`);
  const get = async (env) => (await fetched({ one: url }, env)).one;
  for (const env of [
    ...["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].map((name) => ({
      [name]: file,
    })),
    { SSL_CERT_DIR: `${host.folder}/absent:${host.folder}/trusted` },
    { NODE_TLS_REJECT_UNAUTHORIZED: "0" },
  ]) {
    expect((await get(env)).output, JSON.stringify(env)).toBe("fine");
  }
  expect((await get({})).error).toContain("self-signed certificate");

  const steps = [{ name: "one", action: "http_get", config: { url }, on_failure: "retry" }];
  const project = new Project(host, { steps }, { env: { SSL_CERT_FILE: "later.pem" } });
  const run = await project.run();
  expect(run.steps.one.attempts).toBe(1);
  expect(JSON.stringify(run)).toContain("later.pem, from which no PEM certificate can be read");
  project.write("later.pem", nodesOwn.cert);
  expect((await project.resume()).steps.one.output).toBe("fine");
});

test("LLM steps and a pipeline's HTTP agents trust the caller's certificates too", async () => {
  const identity = await certificateFor("127.0.0.1");
  const answer = { choices: [{ message: { content: "fine" }, finish_reason: "stop" }] };
  const url = `https://${await listen(createSecureServer(identity, (_, response) => response.end(JSON.stringify(answer))))}`;
  const options = { env: { OPENAI_BASE_URL: url }, files: { ".env": "SSL_CERT_FILE=ca.pem", "ca.pem": identity.cert } };
  const steps = [{ name: "one", action: "llm_invoke", config: { prompt: "How are you?" } }];
  expect((await new Project(host, { steps }, options).run()).steps.one.output).toBe("fine");
  const pipeline = new Pipeline(host, [{ name: "one", type: "http", url, health_check: { url } }], options);
  await pipeline.run();
  expect(pipeline.result("one")).toEqual(answer);
});

test("what a run creates has its caller's umask", async () => {
  using server = await mockServer(() => ({}));
  const project = new Project(host, { steps: [shell("one", "touch made")] });
  const pipeline = new Pipeline(host, [
    sh("script", "touch made; echo made"),
    { name: "call", type: "http", url: server.url },
  ]);
  const rig = (folder, ...args) =>
    promisify(execFile)(
      "/bin/sh",
      ["-c", 'umask 027; exec "$@"', "sh", process.execPath, programPath("rig"), ...args],
      {
        cwd: folder,
        env: host.env,
      },
    );
  await Promise.all([rig(project.folder, "run", "flow.yaml"), rig(pipeline.folder, "up")]);
  const files = ["made", "workspaces/script.log", "workspaces/call_output.json"].map((name) =>
    join(pipeline.folder, name),
  );
  const modes = [join(project.folder, "made"), ...files].map((file) => (statSync(file).mode & 0o777).toString(8));
  expect(modes).toEqual(Array(4).fill("640"));
});
