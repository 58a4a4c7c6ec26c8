import type { Socket } from "node:net";
import { createServer, type SecureContextOptions, type TLSSocket, type Server as TlsServer } from "node:tls";
import { type handleUnaryCall, Server, ServerCredentials, type ServerDuplexStream } from "@grpc/grpc-js";
import { RigError } from "../../api/errors.js";
import type { AdmitRequest, AdmitResponse, Chunk, PairStep } from "../../api/gen/rigmesh/v1/peer.js";
import { grpcMethod } from "../../api/rpc.js";
import { grpcFailure } from "../../platform/grpc/status.js";
import type { Identity } from "./identity.js";
import type { Link } from "./link.js";
import { PAIRING_TIMEOUT_MS } from "./pairing.js";
import { CHANNEL_OPTIONS, HANDSHAKE_TIMEOUT_MS, PeerRpc, STREAM_PROTOCOL } from "./protocol.js";
import { lost, Wire } from "./wire.js";

export interface PeerServerHooks {
  pair(stream: ServerDuplexStream<PairStep, PairStep>, remoteAddress: string): Promise<void>;
  linkFor(fingerprint: string | undefined): Link | undefined;
}

/** gRPC for peers, on sockets that the node's TCP listener hands over. */
export class PeerServer {
  readonly #tls: TlsServer;
  readonly #grpc = new Server({ ...CHANNEL_OPTIONS, "grpc.max_connection_idle_ms": 30_000 });

  constructor(
    private readonly self: Identity,
    private readonly hooks: PeerServerHooks,
  ) {
    this.#grpc.addService(
      { pair: grpcMethod(PeerRpc.pair), link: grpcMethod(PeerRpc.link) },
      { pair: this.#pair.bind(this), link: this.#link.bind(this) },
    );
    // TLS ends here rather than in grpc-js, so that the pins can change while we serve.
    const injector = this.#grpc.createConnectionInjector(ServerCredentials.createInsecure());
    // A caller with no pin gets through the handshake, because that is how it pairs.
    const options = {
      requestCert: true,
      rejectUnauthorized: false,
      ALPNProtocols: ["h2", STREAM_PROTOCOL],
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
    };
    this.#tls = createServer({ ...options, ...this.#context([]) }, (socket) =>
      socket.alpnProtocol === STREAM_PROTOCOL ? this.#stream(socket) : injector.injectConnection(socket),
    );
    this.#tls.on("tlsClientError", (_error, socket) => socket.destroy());
  }

  /** grpc-js shows a client's certificate only if TLS verified it, so the pinned ones are the trusted authorities. */
  trust(certificates: string[]): void {
    this.#tls.setSecureContext(this.#context(certificates));
  }

  serveAdmit(admit: (request: AdmitRequest, remoteAddress: string) => Promise<AdmitResponse>): void {
    const handle: handleUnaryCall<AdmitRequest, AdmitResponse> = (call, reply) =>
      void admit(call.request, remoteAddressOf(call)).then(
        (response) => reply(null, response),
        (error) => reply(grpcFailure(error)),
      );
    this.#grpc.addService({ admit: grpcMethod(PeerRpc.admit) }, { admit: handle });
  }

  accept(socket: Socket): void {
    this.#tls.emit("connection", socket);
  }

  stop(): void {
    this.#grpc.forceShutdown();
  }

  #context(pins: string[]): SecureContextOptions {
    // With no `ca` at all, Node would trust the public authorities.
    const { privateKey: key, certificate: cert } = this.self;
    return { key, cert, ca: [cert, ...pins], minVersion: "TLSv1.3" };
  }

  #pair(stream: ServerDuplexStream<PairStep, PairStep>): void {
    const refuse = (error: unknown): boolean => stream.emit("error", grpcFailure(error));
    const timer = setTimeout(() => refuse(lost("Pairing took too long.")), PAIRING_TIMEOUT_MS);
    this.hooks
      .pair(stream, remoteAddressOf(stream))
      .then(() => stream.end(), refuse)
      .finally(() => clearTimeout(timer));
  }

  #stream(socket: TLSSocket): void {
    socket.on("error", () => {});
    const link = socket.authorized ? this.hooks.linkFor(socket.getPeerCertificate().fingerprint256) : undefined;
    if (link) link.acceptStream(socket, undefined);
    else socket.destroy();
  }

  #link(stream: ServerDuplexStream<Chunk, Chunk>): void {
    const refuse = (reason: RigError): boolean => stream.emit("error", grpcFailure(reason));
    const link = this.hooks.linkFor(stream.getAuthContext().sslPeerCertificate?.fingerprint256);
    if (link) void link.adopt(new Wire(stream, refuse), {});
    else refuse(notPaired(this.self.id));
  }
}

function remoteAddressOf(call: { getPeer(): string }): string {
  return call.getPeer().replace(/:\d+$/, "");
}

export function notPaired(self: string): RigError {
  return new RigError(
    "unauthorized",
    `${self} is not paired with this caller.`,
    `Run \`rig host invite\` on ${self}, or pair again with \`rig host add\` and its token.`,
  );
}
