import { RigError } from "../../api/errors.js";
import type { Ack, Batch, LinkFrame } from "../../api/gen/rigmesh/v1/peer.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { type Abortable, type Invocation, Multiplexer } from "../../platform/grpc/multiplexer.js";
import type { Store } from "../../platform/store/store.js";
import type { Identity } from "./identity.js";
import type { Outbox, OutboxRow } from "./outbox.js";
import type { Outcome, RecordHandlers } from "./records.js";
import type { Peer, Registry } from "./registry.js";
import type { Wire } from "./wire.js";

/** What links need from the mesh around them. */
export interface LinkContext {
  self: Identity;
  bootId: string;
  store: Store;
  log: Log;
  registry: Registry;
  outbox: Outbox;
  handlers: RecordHandlers;
  serve(invocation: Invocation, abort: Abortable, peer: Peer): Promise<Buffer>;
  seatNames(): string[];
}

/** The life of one stream after both sides have said hello: records go both ways, and so do calls. */
export class Session {
  readonly calls: Multiplexer;
  readonly pump: Loop;
  /** The highest `seq` that this session wrote to the wire. */
  writtenThrough = 0;
  #settledThrough = 0;
  #marked = false;
  #ended = false;
  /** The commit of the last ack. What the peer says next may refer to what that commit stores. */
  #settling: Promise<unknown> = Promise.resolve();
  #acknowledge: ((ack: Ack | undefined) => void) | undefined;

  constructor(
    private readonly context: LinkContext,
    private readonly peer: Peer,
    readonly wire: Wire,
    readonly origin: { dialedByUs: boolean; bootId: string },
  ) {
    this.calls = new Multiplexer(
      (calls) => wire.send({ calls }),
      (invocation, abort) => context.serve(invocation, abort, peer),
    );
    this.pump = new Loop(`outbox for ${peer.id}`, context.log, () => this.#drain());
  }

  receive({ calls, ack, batch }: LinkFrame): void {
    if (calls) this.calls.receive(calls);
    if (ack) this.#acknowledge?.(ack);
    if (batch) void this.#store(batch);
  }

  end(): Promise<void> {
    this.#ended = true;
    this.calls.close(
      new RigError(
        "host_unreachable",
        `The link to ${this.peer.id} broke before it answered.`,
        `The call may have taken effect. Check with \`rig host doctor ${this.peer.id}\`.`,
      ),
    );
    this.#acknowledge?.(undefined);
    return this.pump.stop();
  }

  /** Acknowledges only after the commit, or a crash here would lose the batch. */
  async #store({ records }: Batch): Promise<void> {
    await this.#settling;
    // The next stream may have brought later records meanwhile. Whatever of these is still wanted comes again.
    if (this.#ended) return;
    const ack = await this.context.handlers.receive(this.peer, records).then(
      (verdicts): Ack => ({ verdicts }),
      (error): Ack => ({ verdicts: [], failure: JSON.stringify(RigError.from(error)) }),
    );
    this.wire.send({ ack });
  }

  /** One batch is in flight at a time, which is what keeps records in order through any failure. */
  async #drain(): Promise<void> {
    const { store, outbox, registry } = this.context;
    if (!this.#marked) await store.write((tx) => registry.update(tx, this.peer, { writtenThrough: null }));
    this.#marked = true;

    while (outbox.backlog(this.peer.id) > 0) {
      const rows = await outbox.next(store.db, this.peer.id, this.#settledThrough);
      const last = rows.at(-1);
      if (!last || this.#ended) return;
      this.writtenThrough = Math.max(this.writtenThrough, last.seq);
      await new Promise<void>((resolve) => {
        this.#acknowledge = (ack) => {
          this.#acknowledge = undefined;
          const settling = this.#settle(rows, ack);
          this.#settling = settling.catch(() => {});
          resolve(settling);
        };
        this.wire.send({ batch: { records: rows } });
      });
      if (this.#ended) return;
      this.#settledThrough = last.seq;
    }
  }

  async #settle(rows: OutboxRow[], ack: Ack | undefined): Promise<void> {
    if (!ack) return;
    if (ack.failure !== undefined) throw RigError.parse(ack.failure);
    const settled = rows.map((row, index) => ({ row, outcome: outcomeOf(ack, index) }));
    await this.context.store.write((tx) => this.context.outbox.settle(tx, this.peer.id, settled));
  }
}

function outcomeOf({ verdicts }: Ack, index: number): Outcome {
  const verdict = verdicts[index];
  if (!verdict) throw new Error("the peer acknowledged only part of a batch");
  if (verdict.failure === undefined) return { kind: "accepted", reply: verdict.reply };
  return { kind: "refused", error: RigError.parse(verdict.failure) };
}
