import { once, setMaxListeners } from "node:events";
import { isIPv6, type Socket } from "node:net";
import { connect, createSecureContext, type PeerCertificate, type SecureContext, type TLSSocket } from "node:tls";
import { Client, type ClientDuplexStream, credentials } from "@grpc/grpc-js";
import { messageOf, RigError, systemCode } from "../../api/errors.js";
import { grpcMethod, type Method } from "../../api/rpc.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { fingerprintOf, type Identity } from "./identity.js";
import { localNetworkHint } from "./local-network.js";
import { CHANNEL_OPTIONS } from "./protocol.js";
import { lost } from "./wire.js";

const DEFAULT_PORT = 7433;
const PROBE_TIMEOUT_MS = 5000;
const CONNECT_TIMEOUT_MS = 15_000;

/** Accepts `HOST`, `HOST:PORT` and URLs. Whatever the scheme says, a link is gRPC over TLS. */
export function normalizeUrl(typed: string, defaultPort = DEFAULT_PORT): string {
  const [, scheme = "http", rest = ""] = /^(?:([a-z]+):\/\/)?(.*)$/is.exec(typed.trim()) ?? [];
  // Under a scheme that it does not know, URL keeps an explicit port 80 or 443.
  const url = URL.parse(`rig://${isIPv6(rest) ? `[${rest}]` : rest}`);
  if (url?.hostname && /^(https?|grpcs?)$/i.test(scheme) && !url.username && ["", "/"].includes(url.pathname)) {
    return `http://${url.hostname.toLowerCase()}:${url.port || defaultPort}`;
  }
  throw new RigError(
    "invalid_argument",
    "--url is not the address of a host.",
    `Write it as http://HOST:${DEFAULT_PORT}.`,
  );
}

function authority(url: string): string {
  return url.slice("http://".length);
}

export function addressOf(url: string): { host: string; port: number } {
  const { hostname, port } = new URL(`rig://${authority(url)}`);
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) };
}

function pinned(certificate: string): (name: string, shown: PeerCertificate) => Error | undefined {
  const pin = fingerprintOf(certificate);
  return (_name, shown) => (shown.fingerprint256 === pin ? undefined : new Error("not the pinned certificate"));
}

async function probe(url: string, signal?: AbortSignal): Promise<string> {
  const socket = connect({ ...addressOf(url), rejectUnauthorized: false, ALPNProtocols: ["h2"] }).on("error", () => {});
  const timer = setTimeout(() => socket.destroy(new Error("it did not answer in time")), PROBE_TIMEOUT_MS);
  try {
    await once(socket, "secureConnect", { signal });
    return String(socket.getPeerX509Certificate());
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}

function describe(error: unknown): string {
  return systemCode(error) ?? messageOf(error);
}

/** The certificate that the server at `url` shows. Nothing is trusted on its word: pairing or a pin must follow. */
export function fetchCertificate(url: string): Promise<string> {
  return probe(url).catch((error) => {
    throw new RigError(
      "host_unreachable",
      `No rigmesh node answers at ${url} (${describe(error)}).`,
      localNetworkHint(describe(error)) ??
        "On that host, start the node with a token and `rig daemon start --host 0.0.0.0`, and check the port and the firewall.",
    );
  });
}

/** Tries all of `urls` at once, since a wrong one may hang, and gives the first that shows the key with this fingerprint. */
export async function findHost(
  urls: string[],
  fingerprint: string,
  signal?: AbortSignal,
): Promise<{ url: string; certificate: string }> {
  const found = new AbortController();
  const giveUp = (): void => found.abort();
  signal?.addEventListener("abort", giveUp);
  setMaxListeners(urls.length, found.signal);
  const problems = new Map<string, string>();
  const attempt = async (url: string): Promise<{ url: string; certificate: string }> => {
    const certificate = await probe(url, found.signal).catch((error) => void problems.set(url, describe(error)));
    if (certificate && fingerprintOf(certificate) === fingerprint) return { url, certificate };
    throw new Error("not this one");
  };
  try {
    return await Promise.any(urls.map(attempt));
  } catch {
    const tried = urls.map((url) => `${authority(url)} (${problems.get(url) ?? "another host, with another key"})`);
    throw lost(`It does not answer at ${tried.join(", ")}.`);
  } finally {
    signal?.removeEventListener("abort", giveUp);
    giveUp();
  }
}

/** Each stream is a connection, and reading the keys again would take as long as its handshake. */
const contexts = new BoundedCache<string, SecureContext>(64);

function contextFor({ privateKey: key, certificate: cert }: Identity, ca: string): SecureContext {
  return contexts.get(cert + ca) ?? contexts.set(cert + ca, createSecureContext({ key, cert, ca }));
}

/** A TLS connection, to an address or inside another connection, whose server must show exactly `certificate`. */
export async function connectPinned(
  self: Identity,
  certificate: string,
  protocol: string,
  way: { host: string; port: number } | { socket: Socket },
): Promise<TLSSocket> {
  const socket = connect({
    ...way,
    servername: "rigmesh",
    secureContext: contextFor(self, certificate),
    checkServerIdentity: pinned(certificate),
    ALPNProtocols: [protocol],
  }).on("error", () => {});
  await once(socket, "secureConnect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) }).catch((error) => {
    socket.destroy();
    throw error;
  });
  return socket;
}

/** A connection of its own, to a server that must show exactly `certificate`. */
function clientFor(self: Identity, peer: { url: string; certificate: string }): Client {
  const secure = credentials.createSsl(
    Buffer.from(peer.certificate),
    Buffer.from(self.privateKey),
    Buffer.from(self.certificate),
    { checkServerIdentity: pinned(peer.certificate) },
  );
  return new Client(`dns:${authority(peer.url)}`, secure, {
    ...CHANNEL_OPTIONS,
    "grpc.ssl_target_name_override": "rigmesh",
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_retries": 0,
    "grpc.use_local_subchannel_pool": 1,
  });
}

export function callOnce<Request, Response>(
  self: Identity,
  peer: { url: string; certificate: string },
  method: Method<Request, Response>,
  request: Request,
  timeoutMs: number,
): Promise<Response> {
  const client = clientFor(self, peer);
  const { path, requestSerialize, responseDeserialize } = grpcMethod(method);
  const options = { deadline: Date.now() + timeoutMs };
  return new Promise<Response>((resolve, reject) => {
    client.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, options, (error, response) =>
      response ? resolve(response) : reject(error),
    );
  }).finally(() => client.close());
}

export function dial<Request, Response>(
  self: Identity,
  peer: { url: string; certificate: string },
  method: Method<Request, Response>,
  deadline: number = Number.POSITIVE_INFINITY,
): { stream: ClientDuplexStream<Request, Response>; hangUp(): void } {
  const client = clientFor(self, peer);
  const { path, requestSerialize, responseDeserialize } = grpcMethod(method);
  const stream = client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, { deadline });
  return {
    stream,
    hangUp: () => {
      stream.on("error", () => {}).cancel();
      client.close();
    },
  };
}
