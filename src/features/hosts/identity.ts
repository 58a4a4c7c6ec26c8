import { randomBytes, X509Certificate } from "node:crypto";
import { checkHostId } from "../../api/names.js";
import { sign } from "../../base/secrets.js";
import type { Store } from "../../platform/store/store.js";
import { identity } from "./tables.js";

export type Identity = typeof identity.$inferSelect;

export async function readIdentity(store: Store): Promise<Identity | undefined> {
  const [row] = await store.db.select().from(identity);
  return row;
}

/** Gives the host its id, once and for good. */
export async function mintIdentity(store: Store, name: string | undefined): Promise<Identity> {
  const id = name ? checkHostId(name) : `host-${randomBytes(4).toString("hex")}`;
  // Only a first boot needs the X.509 library.
  const { mintCertificate } = await import("./certificate.js");
  const row: Identity = {
    singleton: true,
    id,
    source: name ? "named" : "generated",
    bootIds: null,
    restoredAtSeq: null,
    ...(await mintCertificate()),
  };
  await store.write((tx) => tx.insert(identity, row));
  return row;
}

export function fingerprintOf(certificate: string | Buffer): string {
  return new X509Certificate(certificate).fingerprint256;
}

/** Parsed and written again, so that one certificate is pinned and not whatever else the text holds. */
export function oneCertificate(pem: string): string {
  return new X509Certificate(pem).toString();
}

/** Proves that a process is in `seat`. It needs no storage, and stays good across restarts and restores. */
export function seatToken(self: Identity, seat: string): string {
  return sign(self.privateKey, ["seat", seat]).slice(0, 32);
}
