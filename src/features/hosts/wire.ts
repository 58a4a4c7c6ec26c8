import type { ServiceError } from "@grpc/grpc-js";
import { RigError } from "../../api/errors.js";
import { type Chunk, LinkFrame } from "../../api/gen/rigmesh/v1/peer.js";
import { LIMITS } from "../../api/limits.js";
import { decode, encode, failureIn } from "../../api/rpc.js";
import { Waiters } from "../../base/waiters.js";
import { localNetworkHint } from "./local-network.js";
import { CHUNK_BYTES, type PeerStream } from "./protocol.js";

export const HEARTBEAT_MS = 3000;
/** A peer that sends nothing for this many heartbeats is frozen, asleep or cut off. */
const SILENT_BEATS = 3;

export function lost(why: string): RigError {
  const hint = localNetworkHint(why) ?? "Check that its node is running and that the network lets it through.";
  return new RigError("host_unreachable", why, hint);
}

/**
 * Frames over one stream, dialed or accepted, direct or relayed. It has a heartbeat of its own because a grpc-js server answers a
 * missed keepalive by waiting for its streams to end, which a link never does.
 */
export class Wire {
  onFrame: (frame: LinkFrame) => void = () => {};
  /** Resolves to the reason. */
  readonly closed: Promise<RigError>;
  rttMs: number | undefined;
  #heardAt = performance.now();
  #finish: ((reason: RigError) => void) | undefined;
  #pieces: Buffer[] = [];
  #silentBeats = 0;
  /** When the latest ping that was answered was sent. */
  #answeredPingAt = 0;
  readonly #pongs = new Waiters();
  readonly #heartbeat: NodeJS.Timeout;

  constructor(
    private readonly stream: PeerStream,
    private readonly hangUp: (reason: RigError) => void,
    heartbeatMs: number = HEARTBEAT_MS,
  ) {
    this.closed = new Promise((resolve) => {
      this.#finish = resolve;
    });
    stream.on("data", (chunk: Chunk) => this.#receive(chunk));
    stream.on("error", (error: ServiceError | RigError) => this.close(reasonFor(error)));
    for (const event of ["end", "cancelled"]) stream.on(event, () => this.close(lost("The connection was closed.")));
    // Beats are counted rather than timed, so a pause of this process does not count against the peer.
    this.#heartbeat = setInterval(() => {
      if (++this.#silentBeats > SILENT_BEATS) this.close(lost("It has stopped answering."));
      else this.ping();
    }, heartbeatMs);
  }

  get silentMs(): number {
    return performance.now() - this.#heardAt;
  }

  get isOpen(): boolean {
    return this.#finish !== undefined;
  }

  /** Whether the other end runs now. Without `timeoutMs`, it has until the heartbeat gives the stream up. */
  async answersPing(timeoutMs = Number.POSITIVE_INFINITY): Promise<boolean> {
    const askedAt = performance.now();
    this.ping();
    const answered = await this.#pongs.until(["pong"], timeoutMs, undefined, async () =>
      this.isOpen ? this.#answeredPingAt >= askedAt || undefined : false,
    );
    return answered === true;
  }

  ping(): void {
    this.send({ ping: performance.now() });
  }

  send(frame: LinkFrame): void {
    if (!this.#finish) return;
    const bytes = encode(LinkFrame, frame);
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      const end = start + CHUNK_BYTES;
      this.stream.write({ data: bytes.subarray(start, end), more: end < bytes.length } satisfies Chunk);
    }
  }

  close(reason: RigError): void {
    const finish = this.#finish;
    if (!finish) return;
    this.#finish = undefined;
    clearInterval(this.#heartbeat);
    finish(reason);
    this.#pongs.notify("pong");
    this.hangUp(reason);
  }

  #receivePong(sentAt: number): void {
    this.rttMs = performance.now() - sentAt;
    this.#answeredPingAt = sentAt;
    this.#pongs.notify("pong");
  }

  #receive({ data, more }: Chunk): void {
    if (!this.#finish) return;
    this.#silentBeats = 0;
    this.#heardAt = performance.now();
    this.#pieces.push(data);
    try {
      if (this.#pieces.length * CHUNK_BYTES > LIMITS.rpcBytes) throw lost("It sent a frame past the size limit.");
      if (more) return;
      const frame = decode(LinkFrame, Buffer.concat(this.#pieces.splice(0)));
      if (frame.ping !== undefined) this.send({ pong: frame.ping });
      else if (frame.pong !== undefined) this.#receivePong(frame.pong);
      else this.onFrame(frame);
    } catch (error) {
      this.close(RigError.from(error));
    }
  }
}

function reasonFor(error: ServiceError | RigError): RigError {
  return error instanceof RigError ? error : (failureIn(error) ?? lost(describe(error)));
}

function describe({ details = "" }: ServiceError): string {
  if (/certificate/i.test(details)) return "Another host, with another key, answers at its address.";
  return `The connection failed (${/\bE[A-Z_]{4,}\b/.exec(details)?.[0] ?? (details || "closed")}).`;
}
