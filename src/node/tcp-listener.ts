import { once } from "node:events";
import {
  createServer as createHttpServer,
  type Server as HttpServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
} from "node:http";
import { createServer, type Server, type Socket } from "node:net";
import { messageOf, RigError } from "../api/errors.js";
import { LIMITS } from "../api/limits.js";
import { isLoopback } from "../base/addresses.js";
import { mutex } from "../base/mutex.js";
import { sameSecret, sha256 } from "../base/secrets.js";
import { VERSION } from "../base/version.js";
import { unavailable } from "../platform/store/database.js";
import type { Parts } from "./parts.js";
import { saveSettings } from "./settings.js";

const TLS_HANDSHAKE = 0x16;
const HOOKS = "/hooks/";
const FIRST_BYTE_TIMEOUT_MS = 10_000;

/** One port serves peers (TLS) and monitors and webhooks (plain HTTP), told apart by the first byte. */
export class TcpListener {
  readonly #http: HttpServer;
  readonly #sockets = new Set<Socket>();
  readonly #exclusive = mutex();
  #server: Server | undefined;

  constructor(private readonly parts: Parts) {
    const timeouts = { headersTimeout: LIMITS.hookReadMs, connectionsCheckingInterval: LIMITS.hookReadMs };
    this.#http = createHttpServer(timeouts, (request, response) => {
      answer(parts, request, response).catch((error) => json(response, 500, RigError.from(error)));
    });
  }

  /** Sets the port that it took in the settings. An invite's opening lasts as long as `peersExpected`. */
  async listen(peersExpected: () => boolean): Promise<void> {
    const { settings, log } = this.parts;
    if (settings.openToPeers && !(isLoopback(settings.host) && peersExpected())) settings.openToPeers = undefined;
    if (settings.openToPeers) await this.#bind(undefined).catch((err) => log.warn({ err }, "peers cannot dial in"));
    if (!this.#server) {
      settings.openToPeers = undefined;
      await this.#bind(settings.host);
    }
    // Node enforces its header and request timeouts only on a server that has announced that it listens.
    this.#http.emit("listening");
  }

  /** Moves a node on loopback to every interface, now and at later starts. Open connections stay. */
  openToPeers(): Promise<void> {
    const { home, settings, self, log } = this.parts;
    return this.#exclusive(async () => {
      if (settings.openToPeers) return;
      try {
        await this.#bind(undefined);
        saveSettings(home, { ...settings, openToPeers: true, selfHostId: self.id });
      } catch (error) {
        await this.#bind(settings.host);
        throw error;
      }
      settings.openToPeers = true;
      log.info({ port: settings.port }, "the node listens for peers on every interface");
    });
  }

  close(): void {
    this.#server?.close();
    this.#http.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** With no `host`, on every interface, with IPv6 where the machine has it. */
  async #bind(host: string | undefined): Promise<void> {
    const { settings } = this.parts;
    // Linux gives no port on every interface while it is taken on one.
    this.#server?.close();
    this.#server = undefined;
    const server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
    await once(server.listen(settings.port, host), "listening").catch((error) => {
      throw new RigError(
        "port_in_use",
        `The node cannot listen on ${host ?? "*"}:${settings.port} (${messageOf(error)}).`,
        "Choose another with `rig daemon start --port N` or `--host ADDRESS`.",
      );
    });
    this.#server = server;
    const address = server.address();
    if (typeof address === "object" && address) settings.port = address.port;
  }

  #accept(socket: Socket): void {
    const { mesh, settings } = this.parts;
    const silence = setTimeout(() => socket.destroy(), FIRST_BYTE_TIMEOUT_MS);
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket));
    socket.on("error", () => socket.destroy());
    socket.once("data", (first) => {
      clearTimeout(silence);
      socket.pause().unshift(first);
      if (first[0] === TLS_HANDSHAKE) return mesh.server.accept(socket);
      // An invite opens the port to peers alone.
      if (isLoopback(settings.host) && !isLoopback(socket.localAddress)) return void socket.destroy();
      this.#http.emit("connection", socket);
      socket.resume();
    });
  }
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
      : "Plain HTTP serves only /healthz, /metrics and /hooks/RIG/ID. Link to this host with `rig host invite`.";
  json(response, 401, new RigError("unauthorized", "This call is not allowed.", hint));
}

function json(response: ServerResponse, status: number, body: unknown, headers?: OutgoingHttpHeaders): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(`${JSON.stringify(body)}\n`);
}
