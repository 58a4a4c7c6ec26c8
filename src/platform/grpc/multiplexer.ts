import { RigError } from "../../api/errors.js";
import type { Call, CallFrame, Reply } from "../../api/gen/rigmesh/v1/common.js";
import { LIMITS } from "../../api/limits.js";

export type Invocation = Omit<Call, "id">;

/** Node makes a controller's signal only when it is asked for, and most calls never ask. */
export interface Abortable {
  readonly signal: AbortSignal;
}

export type Serve = (invocation: Invocation, abort: Abortable) => Promise<Buffer>;

/** Small enough that the other end starts on one frame while this end fills the next. */
const MOST_IN_A_FRAME = 250;

export function canceled(): RigError {
  return new RigError("canceled", "The call was canceled.", "It may have taken effect; check before you repeat it.");
}

/** One end of a stream that carries unary calls. What is sent in one turn of the event loop shares a frame. */
export class Multiplexer {
  readonly #asked = new Map<number, (reply: Reply | RigError) => void>();
  readonly #serving = new Map<number, AbortController>();
  #frame: CallFrame | undefined;
  #frameBytes = 0;
  #lastId = 0;
  #closed: RigError | undefined;

  constructor(
    private readonly write: (frame: CallFrame) => void,
    private readonly serve?: Serve,
  ) {}

  get unanswered(): number {
    return this.#asked.size;
  }

  call(invocation: Invocation, signal?: AbortSignal): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      if (this.#closed || signal?.aborted) return reject(this.#closed ?? canceled());
      this.#lastId = (this.#lastId + 1) >>> 0;
      const id = this.#lastId;
      const settle = (reply: Reply | RigError): void => {
        this.#asked.delete(id);
        signal?.removeEventListener("abort", cancel);
        if (reply instanceof RigError) reject(reply);
        else if (reply.failure !== undefined) reject(RigError.parse(reply.failure));
        else resolve(reply.response);
      };
      const cancel = (): void => {
        this.#open(0).canceled.push(id);
        settle(canceled());
      };
      signal?.addEventListener("abort", cancel);
      this.#asked.set(id, settle);
      this.#open(invocation.request.length).calls.push({ id, ...invocation });
    });
  }

  receive(frame: CallFrame): void {
    for (const reply of frame.replies) this.#asked.get(reply.id)?.(reply);
    for (const call of frame.calls) this.#answer(call);
    for (const id of frame.canceled) this.#serving.get(id)?.abort();
  }

  /** Fails the calls that we made with `reason`, and aborts those that we serve. */
  close(reason: RigError): void {
    this.#closed ??= reason;
    for (const settle of this.#asked.values()) settle(reason);
    for (const abort of this.#serving.values()) abort.abort();
  }

  #answer(call: Call): void {
    const abort = new AbortController();
    const reply = (response: Buffer, failure?: string): void => {
      this.#serving.delete(call.id);
      this.#open(response.length).replies.push({ id: call.id, response, failure });
    };
    this.#serving.set(call.id, abort);
    this.serve?.(call, abort).then(reply, (error) => reply(Buffer.alloc(0), JSON.stringify(RigError.from(error))));
  }

  #open(bytes: number): CallFrame {
    const held = this.#frame ? this.#frame.calls.length + this.#frame.replies.length : 0;
    if (this.#frameBytes + bytes > LIMITS.pageBytes || held >= MOST_IN_A_FRAME) this.#flush();
    if (!this.#frame) setImmediate(() => this.#flush());
    this.#frame ??= { calls: [], replies: [], canceled: [] };
    this.#frameBytes += bytes;
    return this.#frame;
  }

  #flush(): void {
    const frame = this.#frame;
    this.#frame = undefined;
    this.#frameBytes = 0;
    if (frame && !this.#closed) this.write(frame);
  }
}
