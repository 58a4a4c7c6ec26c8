import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { X509CertificateGenerator } from "@peculiar/x509";
import { expect, onTestFinished, test } from "vitest";
import { proxyFor } from "../../src/platform/http/proxy.js";
import { Host } from "../support/host.js";
import { Project } from "./support.js";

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

async function certificateFor(name) {
  const signingAlgorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ["sign", "verify"]);
  const dates = { notBefore: new Date("2000-01-01Z"), notAfter: new Date("2999-01-01Z") };
  const cert = await X509CertificateGenerator.createSelfSigned({
    name: `CN=${name}`,
    ...dates,
    signingAlgorithm,
    keys,
  });
  return { cert: cert.toString("pem"), key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }) };
}

test("HTTP steps go through the caller's proxy, and TLS is still checked end to end", async () => {
  const echo = ({ url, headers }, response) =>
    response.end(JSON.stringify([url, headers.host, "proxy-authorization" in headers]));
  const identity = await certificateFor("api.test");
  const origin = createSecureServer(identity, echo);
  const proxy = createServer(echo).on("connect", ({ url, headers }, socket) => {
    const allowed = headers["proxy-authorization"] === `Basic ${btoa("me:p@ss")}` && url !== "denied.test:443";
    if (!allowed) return socket.end("HTTP/1.1 403 No\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    origin.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const host = await Host.create();
  onTestFinished(() => host.destroy().finally(() => proxy.close()));
  await host.start();

  const address = `http://me:p%40ss@127.0.0.1:${proxy.address().port}`;
  const urls = {
    plain: "http://api.test/a?b=1",
    secure: "https://api.test/a?b=1",
    impostor: "https://other.test/",
    denied: "https://denied.test/",
  };
  const steps = Object.entries(urls).map(([name, url]) => ({
    name,
    action: "http_get",
    config: { url },
    on_failure: "skip",
  }));
  const run = await new Project(
    host,
    { steps },
    { env: { http_proxy: address, HTTPS_PROXY: address, NODE_EXTRA_CA_CERTS: host.write("ca.pem", identity.cert) } },
  ).run();
  expect(run.steps).toMatchObject({
    plain: { output: [urls.plain, "api.test", true] },
    secure: { output: ["/a?b=1", "api.test", false] },
    impostor: { error: expect.stringContaining("does not match") },
    denied: { error: expect.stringContaining("403") },
  });
});
