import { createHmac } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { RigError } from "../../api/errors.js";
import { sameSecret, sha256 } from "../../base/secrets.js";

/** Either way, as in the reference libraries of Standard Webhooks. */
const TOLERANCE_MS = 5 * 60_000;
const BASE64_SECRET = /^(?:whsec_)?([A-Za-z0-9+/]{4,}={0,2})$/;

const BAD_SIGNATURE = new RigError(
  "unauthorized",
  "The signature is missing, or does not match.",
  "Sign the exact body with the trigger's secret, in X-Hub-Signature-256 or in the headers of Standard Webhooks.",
);
const STALE = new RigError(
  "unauthorized",
  "The webhook-timestamp is more than 5 minutes from this host's time.",
  "Sign each attempt anew, and check both clocks.",
);

/** Standard Webhooks shows a key in base64. A sender that was given any other text signs with that as it is. */
function standardKeys(secret: string): Buffer[] {
  const [, base64] = BASE64_SECRET.exec(secret) ?? [];
  return [...(base64 ? [Buffer.from(base64, "base64")] : []), Buffer.from(secret)];
}

/**
 * Checks a delivery, and gives what a repeat of it is known by. That is always something signed: GitHub does not sign
 * its X-GitHub-Delivery, so anyone who saw a delivery could send it again under a new one.
 */
export function verify(secret: string, headers: IncomingHttpHeaders, body: Buffer, now: number): string | RigError {
  const { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatures } = headers;
  if (typeof id === "string" && typeof timestamp === "string" && typeof signatures === "string") {
    if (!(Math.abs(Number(timestamp) * 1000 - now) <= TOLERANCE_MS) || !/^\d+$/.test(timestamp)) return STALE;
    const matches = (key: Buffer): boolean => {
      const expected = createHmac("sha256", key).update(`${id}.${timestamp}.`, "latin1").update(body).digest("base64");
      // There are several while the sender changes its key.
      return signatures.split(" ").some((signature) => sameSecret(signature, `v1,${expected}`));
    };
    return standardKeys(secret).some(matches) ? `id ${id}` : BAD_SIGNATURE;
  }
  const signature = headers["x-hub-signature-256"];
  if (typeof signature !== "string") return BAD_SIGNATURE;
  const expected = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  return sameSecret(signature.toLowerCase(), expected) ? `body ${sha256(body)}` : BAD_SIGNATURE;
}
