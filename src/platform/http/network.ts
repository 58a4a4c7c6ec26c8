import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { Environment } from "../../api/environment.js";

const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/** Each names certificates to trust: those of Node, OpenSSL, Python's requests and curl. */
const CERTIFICATE_VARIABLES = [
  "NODE_EXTRA_CA_CERTS",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
];

/** All the variables that decide how a request travels. */
export const NETWORK_VARIABLES = [
  ...PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()]),
  ...CERTIFICATE_VARIABLES,
  "NODE_TLS_REJECT_UNAUTHORIZED",
];

/** One caller's proxies and certificates. A request uses these alone, never those of this process. */
export interface Network {
  variables: Environment;
  /** Absolute paths of files and folders. */
  certificates: string[];
}

/** A relative path is looked for in `folders`, in order. */
export function networkOf(env: NodeJS.ProcessEnv, folders: string[] = []): Network {
  const variables = Object.fromEntries(NETWORK_VARIABLES.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
  const certificates = CERTIFICATE_VARIABLES.flatMap((name) =>
    name === "SSL_CERT_DIR" ? env[name]?.split(delimiter) : env[name],
  ).flatMap((path) =>
    path ? (folders.map((folder) => resolve(folder, path)).find(existsSync) ?? resolve(folders[0] ?? "", path)) : [],
  );
  return { variables, certificates: [...new Set(certificates)] };
}
