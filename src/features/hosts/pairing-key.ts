import { scrypt } from "node:crypto";
import { RigError } from "../../api/errors.js";

import { isWeakToken } from "./token-strength.js";

const SHORTEST_TOKEN = 16;

/** All that pairing needs to know of a token. */
export interface Credential {
  key: string;
  weak: boolean;
}

export async function credentialFrom(token: string): Promise<Credential> {
  return { key: await pairingKeyFrom(token), weak: isWeakToken(token) };
}

/**
 * What pairing uses in place of the bearer token, so that the token itself is never written down. It is slow to
 * derive, which makes guessing the token from an overheard proof slow too.
 */
export function pairingKeyFrom(token: string): Promise<string> {
  const trimmed = token.trim();
  if (trimmed.length < SHORTEST_TOKEN) {
    throw new RigError(
      "invalid_argument",
      `The bearer token has fewer than ${SHORTEST_TOKEN} characters.`,
      "Make one with `openssl rand -hex 32`, and use the same on both hosts.",
    );
  }
  return new Promise((resolve, reject) => {
    scrypt(trimmed, "rigmesh pairing", 32, (error, key) => (error ? reject(error) : resolve(key.toString("hex"))));
  });
}
