import type { ClientDuplexStream } from "@grpc/grpc-js";
import { RigError } from "../../api/errors.js";
import {
  TerminalInput,
  type TerminalOutput,
  type TerminalRequest,
  type TerminalSize,
} from "../../api/gen/rigmesh/v1/terminals.js";
import { TerminalRpc } from "../../api/services.js";
import { Transport, toFailure } from "./transport.js";

const PIECE_BYTES = 64 * 1024;

/** A node that is frozen would otherwise hold a terminal in raw mode, where no key ends the command. */
const KEEPALIVE = { "grpc.keepalive_time_ms": 3000, "grpc.keepalive_timeout_ms": 12_000 };

/** A terminal on a seat, through the node of `home`. It never starts that node. */
export class SeatTerminal {
  readonly #transport: Transport;
  readonly #stream: ClientDuplexStream<TerminalInput, TerminalOutput>;
  #closed = false;

  constructor(home: string, open: TerminalRequest) {
    this.#transport = new Transport(home, KEEPALIVE);
    // `screen` sees the error too.
    this.#stream = this.#transport.duplex(TerminalRpc.open).on("error", () => {});
    void this.#send({ open });
  }

  /** What to show, until the person detaches or `close` is called. Any other end is thrown as a `RigError`. */
  async *screen(): AsyncGenerator<Buffer> {
    try {
      for await (const { data } of this.#stream) yield data;
    } catch (error) {
      if (!this.#closed) throw explain(error);
    } finally {
      this.close();
    }
  }

  /** Resolves once there is room for more. */
  async type(keys: Buffer): Promise<void> {
    for (let at = 0; at < keys.length; at += PIECE_BYTES)
      await this.#send({ keys: keys.subarray(at, at + PIECE_BYTES) });
  }

  resize(size: TerminalSize): Promise<void> {
    return this.#send({ size });
  }

  close(): void {
    this.#closed = true;
    this.#stream.cancel();
    this.#transport.close();
  }

  #send(input: Partial<TerminalInput>): Promise<void> {
    return new Promise((resolve) => this.#stream.write(TerminalInput.fromPartial(input), () => resolve()));
  }
}

function explain(error: unknown): RigError {
  const failure = error instanceof Error ? toFailure(error) : RigError.from(error);
  if (failure.code !== "node_unreachable") return failure;
  const hint = "Seats keep running without it. See `rig daemon status`, and attach again.";
  return new RigError("node_unreachable", "This host's node has stopped, or does not answer.", hint);
}
