// A relay joins a byte stream from one of its peers to a byte stream to another. The two run their own TLS inside,
// each with the other's pinned key, so the relay sees only how much they say and when.
import { once } from "node:events";
import type { Socket } from "node:net";
import { createServer, type TLSSocket } from "node:tls";
import { RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { connectPinned } from "./dial.js";
import { fingerprintOf, type Identity } from "./identity.js";
import type { Link } from "./link.js";
import { HANDSHAKE_TIMEOUT_MS, RELAYED_LINK_PROTOCOL, STREAM_PROTOCOL } from "./protocol.js";
import type { Peer } from "./registry.js";
import { relayedWire } from "./relayed-wire.js";
import { OPEN_TIMEOUT_MS, type StreamHandler } from "./streams.js";
import { lost } from "./wire.js";

/**
 * The streams to the relay and from it. Each names the far end by its key's fingerprint, so nobody can find out by
 * guessing names whom a host is linked to.
 */
const TO_RELAY = "relay";
const FROM_RELAY = "relayed";

/** A TLS connection to `peer`, through the host at the other end of `relay`. */
export async function dialThrough(relay: Link, self: Identity, peer: Peer, protocol: string): Promise<TLSSocket> {
  const socket = await openLeg(relay, TO_RELAY, peer);
  return connectPinned(self, peer.certificate, protocol, { socket });
}

/** Each leg is a direct link, so relays form neither chains nor loops. */
async function openLeg(link: Link, name: string, farEnd: Peer): Promise<Socket> {
  if (!link.isDirect) throw noWay();
  return link.openStream(name, Buffer.from(fingerprintOf(farEnd.certificate)));
}

function noWay(): RigError {
  return lost("The relay has no direct link to it.");
}

/** Each direction ends by itself, and a slow reader holds back the writer, so the relay buffers next to nothing. */
function forward(from: Socket, to: Socket): void {
  from.pipe(to);
  from.once("close", () => (from.readableEnded ? to.destroySoon() : to.destroy()));
}

/** This host's part in relayed connections that others ask for: as the relay, and as the far end. */
export class Relay {
  /** How many connections are open or opening at each peer's request. */
  readonly #carried = new Map<string, number>();

  constructor(
    private readonly self: Identity,
    private readonly linkFor: (fingerprint: string) => Link | undefined,
    streams: Map<string, StreamHandler>,
  ) {
    streams.set(TO_RELAY, (request, caller) => this.#carry(this.linkFor(String(request)), caller));
    streams.set(FROM_RELAY, async (request, relay) => {
      const link = this.linkFor(String(request));
      if (!link || link.peer === relay) throw noWay();
      return (stream) => this.#accept(stream, link, relay.id);
    });
  }

  carriedFor(peerId: string): number {
    return this.#carried.get(peerId) ?? 0;
  }

  async #carry(target: Link | undefined, caller: Peer): ReturnType<StreamHandler> {
    if (!target || target.peer === caller) throw noWay();
    if (this.carriedFor(caller.id) >= LIMITS.relayedPerPeer) {
      throw new RigError(
        "limit_exceeded",
        `${this.self.id} relays ${LIMITS.relayedPerPeer} connections for ${caller.id}, which is the limit.`,
        "Try again when some transfers or terminals have ended.",
      );
    }
    const count = (change: number): void => void this.#carried.set(caller.id, this.carriedFor(caller.id) + change);
    count(1);
    const onward = await openLeg(target, FROM_RELAY, caller).catch((error) => {
      count(-1);
      throw error;
    });
    // The caller's own connection may never come.
    const unused = setTimeout(() => onward.destroy(), OPEN_TIMEOUT_MS);
    onward.once("close", () => {
      clearTimeout(unused);
      count(-1);
    });
    return async (stream) => {
      clearTimeout(unused);
      if (onward.destroyed) throw noWay();
      forward(stream, onward);
      forward(onward, stream);
    };
  }

  /** The relay's word on who calls only chooses the key that the caller must prove. Nobody can pair or join this way. */
  async #accept(stream: Socket, link: Link, via: string): Promise<void> {
    const { certificate } = link.peer;
    const server = createServer({
      key: this.self.privateKey,
      cert: this.self.certificate,
      ca: certificate,
      minVersion: "TLSv1.3",
      requestCert: true,
      rejectUnauthorized: true,
      ALPNProtocols: [RELAYED_LINK_PROTOCOL, STREAM_PROTOCOL],
    });
    // TLS takes this over, and so hangs up on a caller that leaves before the handshake.
    stream.allowHalfOpen = false;
    const secured = once(server, "secureConnection", { signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS) });
    server.on("tlsClientError", () => stream.destroy()).emit("connection", stream);
    const socket: TLSSocket = (await secured)[0];
    socket.on("error", () => {});
    if (socket.getPeerCertificate().fingerprint256 !== fingerprintOf(certificate)) socket.destroy();
    else if (socket.alpnProtocol === STREAM_PROTOCOL) link.acceptStream(socket, via);
    else void link.adopt(relayedWire(socket, via), { via });
  }
}
