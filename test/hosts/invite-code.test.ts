import fc from "fast-check";
import { expect, test } from "vitest";
import { attempt } from "../../src/api/errors.js";
import { readCode, writeCode } from "../../src/features/hosts/invite-code.js";
import { interfaceAddresses } from "../../src/features/hosts/own-addresses.js";

const bytes = (length) => fc.uint8Array({ minLength: length, maxLength: length }).map((array) => Buffer.from(array));
const invitations = fc.record(
  {
    hostId: fc.constantFrom("build-1", "host-0a1b2c3d"),
    fingerprint: bytes(32).map((digest) => digest.toString("hex").toUpperCase().match(/../g).join(":")),
    secret: bytes(16),
    urls: fc.subarray(["http://10.0.0.7:7433", "http://[fd00::7]:80", "http://build.example:443"], { minLength: 1 }),
  },
  { noNullPrototype: true },
);

test("a code is read however it was broken into lines, and whatever was pasted around it", () => {
  const breaks = fc.constantFrom("\n", "\r\n", " ", "\n    ", " \\\n", "\n> ", "\u200b", "\u00ad", "\u00a0");
  const around = fc.constantFrom(
    "_",
    '"_"',
    "“_”",
    "`_`",
    "$ rig host join _\n",
    "rig host join '_' --manage",
    '{"code":"_","a":1}',
  );
  fc.assert(
    fc.property(invitations, fc.integer({ min: 1, max: 90 }), breaks, around, (invitation, width, gap, frame) => {
      const lines = writeCode(invitation).match(new RegExp(`.{1,${width}}`, "g"));
      expect(readCode(frame.replace("_", lines.join(gap)))).toEqual(invitation);
    }),
  );
});

test("a code with a character changed, lost or added is refused, without being repeated", () => {
  const edits = fc.tuple(fc.nat(), fc.constantFrom("", "A", "f", "7", "+"), fc.nat(1));
  fc.assert(
    fc.property(invitations, edits, (invitation, [position, put, removed]) => {
      const code = writeCode(invitation);
      const at = 1 + (position % (code.length - 1));
      const altered = code.slice(0, at) + put + code.slice(at + removed);
      fc.pre(!altered.includes(code));
      const refusal = attempt(() => readCode(altered));
      expect(refusal.code).toBe("invalid_argument");
      expect(JSON.stringify(refusal)).not.toContain(code.slice(40, 50));
    }),
  );
});

test("a code's addresses leave out loopback and link-local ones, and have containers' bridges last", () => {
  const at = (...addresses) => addresses.map((address) => ({ address, internal: address.startsWith("127.") }));
  const interfaces = {
    lo: at("127.0.0.1"),
    docker0: at("172.17.0.1"),
    eth0: at("10.0.0.7", "fe80::1", "fd00::7"),
    eth1: at("169.254.3.4"),
  };
  expect(interfaceAddresses(interfaces)).toEqual(["10.0.0.7", "fd00::7", "172.17.0.1"]);
});
