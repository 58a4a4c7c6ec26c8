import { once } from "node:events";
import {
  createServer as createHttpServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
} from "node:http";
import { createServer, type Socket } from "node:net";
import { messageOf, RigError } from "../api/errors.js";
import { LIMITS } from "../api/limits.js";
import { isLoopback } from "../base/addresses.js";
import { sameSecret, sha256 } from "../base/secrets.js";
import { VERSION } from "../base/version.js";
import { unavailable } from "../platform/store/database.js";
import type { Parts } from "./parts.js";

const TLS_HANDSHAKE = 0x16;
const HOOKS = "/hooks/";
const FIRST_BYTE_TIMEOUT_MS = 10_000;

export interface TcpListener {
  port: number;
  close(): void;
}

/** One port serves peers (TLS) and monitors and webhooks (plain HTTP), told apart by the first byte. */
export async function listenOnTcp(parts: Parts): Promise<TcpListener> {
  const timeouts = { headersTimeout: LIMITS.hookReadMs, connectionsCheckingInterval: LIMITS.hookReadMs };
  const http = createHttpServer(timeouts, (request, response) => {
    answer(parts, request, response).catch((error) => json(response, 500, RigError.from(error)));
  });
  // Node enforces its header and request timeouts only on a server that has announced that it listens.
  http.emit("listening");
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
    socket.on("error", () => socket.destroy());
    const silence = setTimeout(() => socket.destroy(), FIRST_BYTE_TIMEOUT_MS);
    socket.once("data", (first) => {
      clearTimeout(silence);
      socket.pause().unshift(first);
      if (first[0] === TLS_HANDSHAKE) return parts.mesh.server.accept(socket);
      http.emit("connection", socket);
      socket.resume();
    });
  });

  const { host, port } = parts.settings;
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new RigError(
      "port_in_use",
      `The node cannot listen on ${host}:${port} (${messageOf(error)}).`,
      "Choose another with `rig daemon start --port N` or `--host ADDRESS`.",
    );
  });
  const address = server.address();
  return {
    port: typeof address === "object" && address ? address.port : port,
    close: () => {
      server.close();
      http.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function answer(parts: Parts, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { self, store, settings, metrics, declared } = parts;
  const [path, query] = request.url?.split("?") ?? [];
  if (path?.startsWith(HOOKS)) {
    const { status, body, headers } = await parts.hooks.answer(path.slice(HOOKS.length), request);
    return json(response, status, body, headers);
  }
  if (path === "/healthz") {
    const facts = { pid: process.pid, semver: VERSION, selfHostId: self.id, selfHostIdSource: self.source };
    if (new URLSearchParams(query).has("ready") && !declared.fulfilled)
      return json(response, 503, { status: "starting", ...facts });
    if (store.available) return json(response, 200, { status: "ok", ...facts });
    return json(response, 503, { status: "unavailable", ...facts, ...unavailable("the connection was lost").toJSON() });
  }
  const bearer = request.headers.authorization?.match(/^Bearer (.+)$/i)?.[1] ?? "";
  const mayScrape =
    isLoopback(request.socket.remoteAddress) || sameSecret(sha256(bearer), settings.metricsTokenHash ?? "");
  if (path === "/metrics" && mayScrape) {
    const text = await metrics.metrics();
    return void response.writeHead(200, { "content-type": metrics.contentType }).end(text);
  }
  const hint =
    path === "/metrics"
      ? "Send the node's OPENRIG_METRICS_TOKEN as a bearer token."
      : "Plain HTTP serves only /healthz, /metrics and /hooks/RIG/ID. Link to this host with `rig host add`.";
  json(response, 401, new RigError("unauthorized", "This call is not allowed.", hint));
}

function json(response: ServerResponse, status: number, body: unknown, headers?: OutgoingHttpHeaders): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(`${JSON.stringify(body)}\n`);
}
