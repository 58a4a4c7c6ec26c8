import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { ConnectionOptions, SecureContext } from "node:tls";
import { MIB } from "../../api/limits.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import type { Network } from "./network.js";

/** Where Debian, Fedora, and Alpine or macOS keep the authorities that the machine trusts. */
const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/** OpenSSL reads only the files of a folder that are named by a hash. */
const HASHED_NAME = /^[0-9a-f]{8}\.\d+$/;
const PEM = /-----BEGIN (TRUSTED )?CERTIFICATE-----[^-]+-----END (TRUSTED )?CERTIFICATE-----/g;
const LARGEST_BUNDLE_BYTES = 8 * MIB;

/** Parsing the usual authorities takes tens of milliseconds. */
const contexts = new BoundedCache<string, SecureContext>(8);

/** Empty for a path that cannot be read. Like Node and OpenSSL we go on, as the server may not need it. */
function certificatesIn(path: string): string[] {
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) {
      return readdirSync(path).flatMap((name) => (HASHED_NAME.test(name) ? certificatesIn(join(path, name)) : []));
    }
    return stats.isFile() && stats.size <= LARGEST_BUNDLE_BYTES ? (readFileSync(path, "latin1").match(PEM) ?? []) : [];
  } catch {
    return [];
  }
}

function changedAt(path: string): number | undefined {
  try {
    return statSync(path).ctimeMs;
  } catch {
    return undefined;
  }
}

/** Trusts Node's authorities, the machine's and the caller's. Left unset, either option would follow this process's variables. */
export async function tlsOptions({ variables, certificates }: Network): Promise<ConnectionOptions> {
  const { createSecureContext, rootCertificates } = await import("node:tls");
  const paths = [...SYSTEM_BUNDLES, ...certificates];
  const key = JSON.stringify(paths.map((path) => [path, changedAt(path)]));
  const secureContext =
    contexts.get(key) ??
    contexts.set(
      key,
      createSecureContext({ ca: [...new Set([...rootCertificates, ...paths.flatMap(certificatesIn)])] }),
    );
  return { secureContext, rejectUnauthorized: variables.NODE_TLS_REJECT_UNAUTHORIZED !== "0" };
}

/** What to do about a server whose certificate was not trusted. */
export function certificateHint({ certificates }: Network): string {
  const useless = certificates.find((path) => certificatesIn(path).length === 0);
  return useless === undefined
    ? "Check the address. To trust a private authority, set NODE_EXTRA_CA_CERTS or SSL_CERT_FILE to its PEM file."
    : `Your environment names ${useless}, from which no PEM certificate can be read. Correct that.`;
}
