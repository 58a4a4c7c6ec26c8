import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { mintCertificate } from "../../src/features/hosts/certificate.js";
import { pairWith } from "../../src/features/hosts/pairing.js";
import { pairingKeyFrom } from "../../src/features/hosts/pairing-key.js";
import { isWeakToken } from "../../src/features/hosts/token-strength.js";
import { Host } from "../support/host.js";

test.each([
  "aaaaaaaaaaaaaaaa",
  "a".repeat(5000),
  "1234567890123456",
  "0123456789abcdef0123456789abcdef",
  "abcdefghijklmnopqrstuvwxyz",
  "qwertyuiopasdfghjkl",
  "passwordpassword",
  "P@ssw0rdP@ssw0rd",
  "Password12345678!",
  "deadbeefdeadbeefdeadbeefdeadbeef",
  "changeme-changeme",
  "my-secret-rig-token",
  "MySuperSecretToken2024",
  "correcthorsebatterystaple",
  "00000000-0000-0000-0000-000000000000",
])("token %# is weak", (token) => expect(isWeakToken(token)).toBe(true));

test("128 random bits are never weak, however they are written", () => {
  fc.assert(
    fc.property(fc.nat(), fc.constantFrom("hex", "base64", "base64url"), (seed, encoding) => {
      const random = createHash("sha256").update(String(seed)).digest().subarray(0, 16);
      return !isWeakToken(random.toString(encoding));
    }),
    { numRuns: 2000 },
  );
});

test("a weak token pairs no new host from either side, but starts a node and keeps its links", async () => {
  const [a, b, c] = await Promise.all([Host.start(), Host.start(), Host.start()]);
  onTestFinished(() => Promise.all([a, b, c].map((host) => host.destroy())));
  await a.link(b);
  await b.stop();
  for (const host of [a, b, c]) host.env.OPENRIG_AUTH_BEARER_TOKEN = "aaaaaaaaaaaaaaaa";
  await b.start();
  expect(await a.link(b)).toMatchObject({ status: "up" });

  await expect(c.link(b)).rejects.toThrow(/too easy to guess.*openssl rand/s);
  // A caller that does not check its token, as on the previous release.
  const self = { id: "old", ...(await mintCertificate()) };
  const request = { url: b.url, key: await pairingKeyFrom("aaaaaaaaaaaaaaaa"), bind: { port: 1, loopbackOnly: true } };
  await expect(pairWith(self, { ...request, checkServer() {} })).rejects.toThrow(`The token of ${b.id} is too easy`);
  expect((await b.json(["host", "ls"])).map(({ id }) => id)).toEqual([a.id]);
});
