import { attempt, RigError } from "../../api/errors.js";
import { InviteCode } from "../../api/gen/rigmesh/v1/peer.js";
import { LIMITS } from "../../api/limits.js";
import { checkHostId } from "../../api/names.js";
import { decode, encode } from "../../api/rpc.js";
import { sha256, sign } from "../../base/secrets.js";
import { normalizeUrl } from "./dial.js";

export interface Invitation {
  hostId: string;
  /** As `fingerprintOf` gives it. */
  fingerprint: string;
  secret: Buffer;
  urls: string[];
}

const PREFIX = "rig1.";
/** The body is base64 without `-` and `_`, which would begin a flag after a line break, and italics in a chat. */
const CODE = /rig1\.([A-Za-z0-9+/]+)\.([0-9a-f]{8})(?![A-Za-z0-9])/;
/** What terminals, mail and chats put where they break a long line. */
const LINE_BREAKS = /[\s\\>\p{Cf}]/gu;
const LONGEST_PASTE = 16_384;

function checksumOf(body: string): string {
  return sha256(body).slice(0, 8);
}

export function writeCode({ hostId, fingerprint, secret, urls }: Invitation): string {
  const bytes = encode(InviteCode, {
    hostId,
    fingerprint: Buffer.from(fingerprint.replaceAll(":", ""), "hex"),
    secret,
    addresses: urls.map((url) => url.slice("http://".length)),
  });
  const body = bytes.toString("base64").replaceAll("=", "");
  return `${PREFIX}${body}.${checksumOf(body)}`;
}

/** Finds the code in what was pasted. No refusal repeats any of it, since it holds a secret. */
export function readCode(pasted: string): Invitation {
  const text = pasted.slice(0, LONGEST_PASTE).replace(LINE_BREAKS, "");
  const [, body, checksum] = CODE.exec(text) ?? [];
  const invitation = body && checksumOf(body) === checksum && attempt(() => invitationIn(body));
  if (invitation && !(invitation instanceof RigError)) return invitation;
  throw new RigError(
    "invalid_argument",
    text.includes(PREFIX) ? "The code was cut short or changed on its way here." : "This is not an invite's code.",
    "Paste the whole line that `rig host invite` printed on the other host.",
  );
}

function invitationIn(body: string): Invitation {
  const { hostId, fingerprint, secret, addresses } = decode(InviteCode, Buffer.from(body, "base64"));
  const hex = fingerprint.toString("hex").toUpperCase();
  return {
    hostId: checkHostId(hostId),
    fingerprint: hex.replace(/..(?!$)/g, "$&:"),
    secret,
    urls: addresses.slice(0, LIMITS.addressesPerHost).map((url) => normalizeUrl(url)),
  };
}

/** What a joiner shows. It covers the inviter's id and key, so a code in which either was changed matches no invite. */
export function proofOf({ hostId, fingerprint, secret }: Invitation): string {
  return sign(secret.toString("hex"), [hostId, fingerprint]);
}
