import { once } from "node:events";
import { connect, type PeerCertificate, type TLSSocket } from "node:tls";
import { Client, type ClientDuplexStream, credentials } from "@grpc/grpc-js";
import { messageOf, RigError, systemCode } from "../../api/errors.js";
import { grpcMethod, type Method } from "../../api/rpc.js";
import { fingerprintOf, type Identity } from "./identity.js";
import { localNetworkHint } from "./local-network.js";
import { CHANNEL_OPTIONS, STREAM_PROTOCOL } from "./protocol.js";

const DEFAULT_PORT = 7433;
const PROBE_TIMEOUT_MS = 5000;
const STREAM_TIMEOUT_MS = 15_000;

/** Accepts `HOST`, `HOST:PORT` and URLs. Whatever the scheme says, a link is gRPC over TLS. */
export function normalizeUrl(typed: string): string {
  const [, scheme = "http", rest = ""] = /^(?:([a-z]+):\/\/)?(.*)$/is.exec(typed.trim()) ?? [];
  // Under a scheme that it does not know, URL keeps an explicit port 80 or 443.
  const url = URL.parse(`rig://${rest}`);
  if (url?.hostname && /^(https?|grpcs?)$/i.test(scheme) && !url.username && ["", "/"].includes(url.pathname)) {
    return `http://${url.hostname.toLowerCase()}:${url.port || DEFAULT_PORT}`;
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

/** The certificate that the server at `url` shows. Nothing is trusted on its word: pairing or a pin must follow. */
export async function fetchCertificate(url: string): Promise<string> {
  const socket = connect({ ...addressOf(url), rejectUnauthorized: false, ALPNProtocols: ["h2"] });
  socket.setTimeout(PROBE_TIMEOUT_MS, () => socket.destroy(new Error("it did not answer in time")));
  try {
    await once(socket, "secureConnect");
    return String(socket.getPeerX509Certificate());
  } catch (error) {
    throw new RigError(
      "host_unreachable",
      `No rigmesh node answers at ${url} (${systemCode(error) ?? messageOf(error)}).`,
      localNetworkHint(systemCode(error) ?? "") ??
        "On that host, start the node with a token and `rig daemon start --host 0.0.0.0`, and check the port and the firewall.",
    );
  } finally {
    socket.destroy();
  }
}

/** The connection for a byte stream, to a server that must show exactly `certificate`. */
export async function dialStream(self: Identity, peer: { url: string; certificate: string }): Promise<TLSSocket> {
  const socket = connect({
    ...addressOf(peer.url),
    servername: "rigmesh",
    key: self.privateKey,
    cert: self.certificate,
    ca: peer.certificate,
    checkServerIdentity: pinned(peer.certificate),
    ALPNProtocols: [STREAM_PROTOCOL],
  });
  await once(socket, "secureConnect", { signal: AbortSignal.timeout(STREAM_TIMEOUT_MS) }).catch((error) => {
    socket.destroy();
    throw error;
  });
  return socket.on("error", () => {});
}

/** Opens a stream on a connection of its own, to a server that must show exactly `certificate`. */
export function dial<Request, Response>(
  self: Identity,
  peer: { url: string; certificate: string },
  method: Method<Request, Response>,
  deadline: number = Number.POSITIVE_INFINITY,
): { stream: ClientDuplexStream<Request, Response>; hangUp(): void } {
  const secure = credentials.createSsl(
    Buffer.from(peer.certificate),
    Buffer.from(self.privateKey),
    Buffer.from(self.certificate),
    { checkServerIdentity: pinned(peer.certificate) },
  );
  const client = new Client(`dns:${authority(peer.url)}`, secure, {
    ...CHANNEL_OPTIONS,
    "grpc.ssl_target_name_override": "rigmesh",
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_retries": 0,
    "grpc.use_local_subchannel_pool": 1,
  });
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
