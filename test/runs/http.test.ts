import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/api/limits.js";
import { programPath } from "../../src/base/programs.js";
import { retryAfterMs } from "../../src/platform/http/retry-after.js";
import { Host } from "../support/host.js";
import { mockServer, Project } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

/** The bytes of an answer. One with no length ends with its connection. */
const answer = (headers, body, status = 200) =>
  Buffer.concat([Buffer.from(`HTTP/1.1 ${status} X\r\n${[...headers, ""].join("\r\n")}\r\n`), Buffer.from(body)]);
const type = (name) => `Content-Type: ${name}`;
const packed = (name, body, status) => answer([type("application/json"), `Content-Encoding: ${name}`], body, status);

/** Fetches each answer in a step that may try twice, and gives the steps by name. */
async function fetched(answers) {
  const server = createServer((socket) =>
    socket.on("error", () => {}).once("data", (request) => socket.end(answers[/\/(\w+)/.exec(request)[1]])),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const steps = Object.keys(answers).map((name) => ({
    name,
    action: "http_get",
    config: { url: `http://127.0.0.1:${server.address().port}/${name}` },
    on_failure: "skip",
    retry_policy: { max_attempts: 2, backoff_sec: 0 },
  }));
  return (await new Project(host, { steps }).run()).steps;
}

const JSON_TEXT = '{"name": "Zoë €"}';

test("an answer is decoded as its headers say", async () => {
  const utf16 = Buffer.from(`\ufeff${JSON_TEXT}`, "utf16le");
  const objects = {
    gzip: packed("GZIP", gzipSync(JSON_TEXT)),
    deflate: packed("deflate", deflateSync(JSON_TEXT)),
    raw_deflate: packed("deflate", deflateRawSync(JSON_TEXT)),
    brotli: packed("br", brotliCompressSync(JSON_TEXT)),
    stacked: packed("gzip, identity\r\nContent-Encoding: br", brotliCompressSync(gzipSync(JSON_TEXT))),
    windows: answer(
      [type('application/json; charset="windows-1252"')],
      Buffer.from('{"name": "Zo\xeb \x80"}', "latin1"),
    ),
    marked: answer([type("application/json; charset=iso-8859-1")], `\ufeff${JSON_TEXT}`),
    little: answer([type("application/json")], utf16),
    big: answer([type("text/plain; charset=utf-16")], Buffer.from(utf16).swap16()),
  };
  const texts = {
    japanese: [answer([type("text/plain; charset=Shift_JIS")], Buffer.of(0x93, 0xfa, 0x96, 0x7b)), "日本"],
    nothing: [packed("gzip", "", 204), ""],
    bare: [answer([type("application/json")], "ok"), "ok"],
    lines: [answer([type("application/json")], "{}\n{}\n"), "{}\n{}\n"],
    log: [answer([type("text/plain")], "[info] up"), "[info] up"],
    drawing: [answer([type("image/svg+xml")], "<svg/>"), "<svg/>"],
  };
  const steps = await fetched({
    ...objects,
    ...Object.fromEntries(Object.entries(texts).map(([name, [bytes]]) => [name, bytes])),
  });
  for (const [name, { output, error }] of Object.entries(steps)) {
    expect(error ?? output, name).toEqual(texts[name]?.[1] ?? JSON.parse(JSON_TEXT));
  }
});

test("an answer that is not whole text fails with its cause, and is asked for again only if that may help", async () => {
  const cases = {
    unknown: [packed("zstd", "x"), 'the encoding "zstd"', 1],
    charset: [answer([type("text/plain; charset=klingon")], "x"), 'the charset "klingon"', 1],
    picture: [answer([type("image/png; charset=iso-8859-1")], "PNG"), "is not text (its type is image/png)", 1],
    zeros: [answer([], "a\0b"), "is not text", 1],
    latin: [answer([type("text/csv")], Buffer.from("Zo\xeb", "latin1")), "is not utf-8 text", 1],
    bomb: [packed("gzip", gzipSync(Buffer.alloc(LIMITS.outputBytes + 1, " "))), "over the limit of 16 MiB", 1],
    deep: [answer([type("application/json")], "[".repeat(20_000) + "]".repeat(20_000)), "nested over the limit", 1],
    short: [answer(["Content-Length: 9"], "half"), "cut short", 2],
    short_closing: [answer(["Content-Length: 9", "Connection: close"], "half"), "cut short", 2],
    chunks: [answer(["Transfer-Encoding: chunked"], "4\r\nhalf\r\n"), "cut short", 2],
    chunks_closing: [answer(["Transfer-Encoding: chunked", "Connection: close"], "4\r\nhalf\r\n"), "cut short", 2],
    half_gzip: [packed("gzip", gzipSync(JSON_TEXT).subarray(0, -4)), "cut short", 2],
    half_brotli: [packed("br", brotliCompressSync(JSON_TEXT).subarray(0, -4)), "cut short", 2],
    half_json: [answer([type("application/json")], '{"orders": [1, '), "cut short", 2],
    refusal: [packed("gzip", gzipSync("no such order"), 404), "answered 404: no such order", 2],
    unreadable_refusal: [packed("zstd", "x", 503), "answered 503.", 2],
    circle: [answer(["Location: /circle"], "", 302), "redirects more than 10 times", 1],
    local_file: [answer(["Location: file:///absent"], "", 302), "answered 302: file:///absent", 2],
  };
  const steps = await fetched(Object.fromEntries(Object.entries(cases).map(([name, [bytes]]) => [name, bytes])));
  for (const [name, [, words, attempts]] of Object.entries(cases)) {
    expect.soft(steps[name], name).toMatchObject({ error: expect.stringContaining(words), attempts });
  }
});

test("a long number keeps its digits and its type from an answer to the next request", async () => {
  const json = '{"id":1234567890123456789,"price":0.1234567890123456789}';
  using server = await mockServer(() => ({ body: json }));
  const post = (name, body) => ({
    name,
    action: "http_post",
    config: { url: `${server.url}/${name}`, body },
    depends_on: ["get"],
  });
  const steps = [
    { name: "get", action: "http_get", config: { url: server.url } },
    post("whole", "{{ state.steps.get.output }}"),
    post("text", '{"id":{{ state.steps.get.output.id }},"price":{{ state.steps.get.output.price }}}'),
  ];
  await new Project(host, { steps }).run();
  expect([server.to("/whole")[0].body, server.to("/text")[0].body]).toEqual([json, json]);
});

test("credentials follow a redirect within their origin, and no other", async () => {
  using elsewhere = await mockServer(() => ({}));
  const moves = () => ({ "/first": `${server.url}/second`, "/second": elsewhere.url, "/post": elsewhere.url });
  using server = await mockServer(({ url }) => ({ status: 307, headers: { location: moves()[url] } }));
  const base = server.url.replace("//", "//me:open%20sesame@");
  const config = { headers: { Cookie: "a=b", "Content-Length": 1 } };
  const steps = [
    { name: "get", action: "http_get", config: { ...config, url: `${base}/first` } },
    {
      name: "post",
      action: "http_post",
      config: { ...config, url: `${base}/post`, body: "private" },
      on_failure: "skip",
    },
  ];
  await new Project(host, { steps }).run();
  expect(server.to("/second")[0].headers).toMatchObject({
    authorization: `Basic ${btoa("me:open sesame")}`,
    cookie: "a=b",
  });
  expect(server.to("/post")[0].body).toBe("private");
  expect(elsewhere.requests.map(({ headers }) => Object.keys(headers).sort())).toEqual([
    ["connection", "host", "user-agent"],
  ]);
});

test("a timeout ends a connection whose TLS handshake never does", async () => {
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  const closed = once(server, "connection").then(([socket]) => once(socket, "close"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const config = { url: `https://127.0.0.1:${server.address().port}`, timeout: 1 };
  const run = await new Project(host, { steps: [{ name: "one", action: "http_get", config }] }).run();
  expect(run.steps.one.error_code).toBe("timeout");
  await closed;
});

test("a time to retry at is read by the server's clock, or else the node's", () => {
  const clock = { now: () => Date.parse("2030-01-01T00:00:00Z") };
  const wait = (headers) =>
    retryAfterMs({ status: 429, headers: { "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT", ...headers } }, clock);
  expect([wait({}), wait({ date: "Tue, 01 Jan 2030 00:00:50 GMT" })]).toEqual([60_000, 10_000]);
});

test("the node's own bundle holds nothing of undici", () => {
  expect(readFileSync(programPath("daemon"), "utf8")).not.toContain("node_modules/undici");
});
