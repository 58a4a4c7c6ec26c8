import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Socket } from "node:net";
import { messageOf, RigError } from "../../api/errors.js";
import type { StreamAnswer, StreamOpen } from "../../api/gen/rigmesh/v1/peer.js";
import type { Log } from "../../base/log.js";
import type { Peer } from "./registry.js";
import { lost, type Wire } from "./wire.js";

/** Resolves to what serves the stream, or rejects to refuse it. If serving rejects, the stream is cut. */
export type StreamHandler = (request: Buffer, peer: Peer) => Promise<(stream: Socket) => Promise<void>>;

/** A stream's connection begins with its id, which is a UUID. */
const ID_BYTES = 36;
export const OPEN_TIMEOUT_MS = 15_000;
const KEEPALIVE_MS = 10_000;

interface Dependencies {
  peer: Peer;
  wire: Wire;
  handlers: ReadonlyMap<string, StreamHandler>;
  log: Log;
  /** Set on the side that dialed the link, which is the one that is known to reach the other. */
  connect: (() => Promise<Socket>) | undefined;
}

/**
 * The byte streams of one session. Either side asks for one by name over the link, and each then gets a TLS connection
 * of its own. So TCP does the flow control, and no record, call or heartbeat ever waits behind a stream's bytes.
 */
export class Streams {
  readonly #opening = new Map<string, (outcome: Socket | RigError) => void>();
  readonly #sockets = new Set<Socket>();
  #closed: RigError | undefined;

  constructor(private readonly parts: Dependencies) {}

  get isIdle(): boolean {
    return this.#opening.size + this.#sockets.size === 0;
  }

  /** Each direction ends by itself. The stream is destroyed with an error if the link goes down. */
  open(name: string, request: Buffer): Promise<Socket> {
    const id = randomUUID();
    this.parts.wire.send({ streamOpen: { id, name, request } });
    return this.#expect(id);
  }

  async receiveOpen({ id, name, request }: StreamOpen): Promise<void> {
    const { handlers, peer, wire, log } = this.parts;
    const serve = await (handlers.get(name) ?? unknownStream)(request, peer).catch(RigError.from);
    if (serve instanceof RigError) return wire.send({ streamAnswer: { id, failure: JSON.stringify(serve) } });
    const opening = this.#expect(id);
    wire.send({ streamAnswer: { id } });
    this.#dial(id);
    const stream = await opening.catch(() => undefined);
    if (!stream) return;
    await serve(stream).catch((error) => {
      log.debug({ err: error, peer: peer.id, name }, "a stream was cut");
      stream.destroy();
    });
  }

  receiveAnswer({ id, failure }: StreamAnswer): void {
    if (failure === undefined) this.#dial(id);
    else this.#opening.get(id)?.(RigError.parse(failure));
  }

  /** Takes a connection that the peer dialed. */
  async accept(socket: Socket): Promise<void> {
    const signal = AbortSignal.timeout(OPEN_TIMEOUT_MS);
    try {
      let id: Buffer | null = socket.read(ID_BYTES);
      for (; id === null; id = socket.read(ID_BYTES)) await once(socket, "readable", { signal });
      this.#hand(String(id), socket);
    } catch {
      socket.destroy();
    }
  }

  close(reason: RigError): void {
    this.#closed = reason;
    for (const settle of this.#opening.values()) settle(reason);
    for (const socket of this.#sockets) socket.destroy(reason);
  }

  #expect(id: string): Promise<Socket> {
    return new Promise((resolve, reject) => {
      if (this.#closed) return reject(this.#closed);
      const settle = (outcome: Socket | RigError): void => {
        clearTimeout(timer);
        this.#opening.delete(id);
        if (outcome instanceof RigError) reject(outcome);
        else resolve(outcome);
      };
      const timer = setTimeout(() => settle(lost("A stream to it did not open in time.")), OPEN_TIMEOUT_MS);
      this.#opening.set(id, settle);
    });
  }

  #dial(id: string): void {
    if (!this.#opening.has(id)) return;
    this.parts.connect?.().then(
      (socket) => {
        socket.write(id);
        this.#hand(id, socket);
      },
      (error) => this.#opening.get(id)?.(lost(`A stream to it could not be opened (${messageOf(error)}).`)),
    );
  }

  #hand(id: string, socket: Socket): void {
    const settle = this.#opening.get(id);
    if (!settle) return void socket.destroy();
    this.#sockets.add(socket);
    socket.allowHalfOpen = true;
    socket.setNoDelay().setKeepAlive(true, KEEPALIVE_MS);
    // Whoever uses the stream sees the error too.
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    settle(socket);
  }
}

const unknownStream: StreamHandler = async () => {
  throw new RigError(
    "protocol_mismatch",
    "The other host does not know this kind of stream.",
    "Upgrade rigmesh there.",
  );
};
