import { RigError } from "../../api/errors.js";
import type { Ack, Batch, LinkFrame, OutboxRecord } from "../../api/gen/rigmesh/v1/peer.js";
import { Loop } from "../../base/loop.js";
import { Multiplexer } from "../../platform/grpc/multiplexer.js";
import { outage } from "../../platform/store/database.js";
import { MOST_ROWS_A_PAGE } from "../../platform/store/paging.js";
import type { LinkContext } from "./link-context.js";
import type { OutboxRow } from "./outbox.js";
import type { Path } from "./path.js";
import type { Reconciliation } from "./reconcile.js";
import type { Outcome } from "./records.js";
import type { Peer } from "./registry.js";
import { Streams } from "./streams.js";
import { lost, type Wire } from "./wire.js";

const DRAIN_CHECK_MS = 1000;

/** The life of one stream after both sides have said hello: records go both ways, and so do calls and byte streams. */
export class Session {
  readonly calls: Multiplexer;
  readonly streams: Streams;
  readonly pump: Loop;
  /** The highest `seq` that this session wrote to the wire. */
  writtenThrough = 0;
  #settledThrough = 0;
  #marked = false;
  /** It carries no more records. */
  #ended = false;
  #peerDrained = false;
  #draining: NodeJS.Timeout | undefined;
  /** The commit of the last ack. What the peer says next may refer to what that commit stores. */
  #settling: Promise<unknown> = Promise.resolve();
  #acknowledge: ((ack: Ack | undefined) => void) | undefined;

  constructor(
    private readonly context: LinkContext,
    private readonly peer: Peer,
    readonly wire: Wire,
    readonly origin: Path & { bootId: string; hasStreams: boolean },
    private readonly reconciliation: Reconciliation,
  ) {
    this.calls = new Multiplexer(
      (calls) => wire.send({ calls }),
      (invocation, abort) => context.serve(invocation, abort, peer),
    );
    const { connect } = origin;
    this.streams = new Streams({ peer, wire, handlers: context.streams, log: context.log, connect });
    this.pump = new Loop(`outbox for ${peer.id}`, context.log, () => this.#drain());
  }

  receive({ calls, ack, batch, streamOpen, streamAnswer, drained }: LinkFrame): void {
    if (calls) this.calls.receive(calls);
    if (ack) this.#acknowledge?.(ack);
    if (batch) void this.#store(batch);
    if (streamOpen) void this.streams.receiveOpen(streamOpen);
    if (streamAnswer) this.streams.receiveAnswer(streamAnswer);
    if (drained) this.#peerDrained = true;
  }

  /** Leaves the records to another session. The wire stays until the calls and streams of both sides have ended. */
  retire(): void {
    void this.#stopRecords();
    this.#draining = setInterval(() => {
      if (this.calls.unanswered > 0 || !this.streams.isIdle) return;
      if (this.#peerDrained) this.wire.close(lost("Another stream took the place of this one."));
      else this.wire.send({ drained: true });
    }, DRAIN_CHECK_MS);
  }

  end(): Promise<void> {
    clearInterval(this.#draining);
    const broken = new RigError(
      "host_unreachable",
      `The link to ${this.peer.id} broke before it answered.`,
      `The call may have taken effect. Check with \`rig host doctor ${this.peer.id}\`.`,
    );
    this.calls.close(broken);
    this.streams.close(broken);
    return this.#stopRecords();
  }

  #stopRecords(): Promise<void> {
    this.#ended = true;
    this.#acknowledge?.(undefined);
    return this.pump.stop();
  }

  /** Acknowledges only after the commit, or a crash here would lose the batch. */
  async #store({ records }: Batch): Promise<void> {
    await this.#settling;
    // A newer stream may have brought later records meanwhile. The peer sends these again if it still has them.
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

    for (let busy = true; busy && !this.#ended; ) {
      busy = await this.#sendRecords();
      // A backlog of work goes first.
      if (outbox.backlog(this.peer.id) < MOST_ROWS_A_PAGE && (await this.#reconcilePage())) busy = true;
    }
  }

  /** Resolves to whether there were any. */
  async #sendRecords(): Promise<boolean> {
    const { store, outbox } = this.context;
    if (outbox.backlog(this.peer.id) === 0) return false;
    const rows = await outbox.next(store.db, this.peer.id, this.#settledThrough);
    const last = rows.at(-1);
    if (!last || this.#ended) return false;
    this.writtenThrough = Math.max(this.writtenThrough, last.seq);
    await this.#exchange(rows, (ack) =>
      this.#settle(rows.map((row, index) => ({ row, outcome: outcomeOf(ack, index) }))),
    );
    this.#settledThrough = last.seq;
    return true;
  }

  /** Resolves to whether there was one. */
  async #reconcilePage(): Promise<boolean> {
    const { store, log } = this.context;
    const page = this.#ended ? undefined : await this.reconciliation.nextPage(store.db);
    if (!page || this.#ended) return false;
    await this.#exchange([page.record], async (ack) => {
      const outcome = outcomeOf(ack, 0);
      await store
        .write((tx) => page.apply(tx, outcome))
        .catch((error) => {
          if (outage(error)) throw error;
          log.error({ err: error, peer: this.peer.id, kind: page.record.kind }, "a page could not be reconciled");
        });
      page.finish(outcome);
    });
    return true;
  }

  /** Sends a batch, and resolves once `settle` has dealt with its ack or the session has ended. */
  #exchange(records: OutboxRecord[], settle: (ack: Ack) => Promise<void>): Promise<void> {
    const settleIfStored = async (ack: Ack | undefined): Promise<void> => {
      if (ack?.failure !== undefined) throw RigError.parse(ack.failure);
      if (ack) await settle(ack);
    };
    return new Promise((resolve) => {
      this.#acknowledge = (ack) => {
        this.#acknowledge = undefined;
        const settling = settleIfStored(ack);
        this.#settling = settling.catch(() => {});
        resolve(settling);
      };
      this.wire.send({ batch: { records } });
    });
  }

  /** A record whose answer breaks its handler leaves the outbox all the same, or it would block the link for good. */
  async #settle(settled: Array<{ row: OutboxRow; outcome: Outcome }>): Promise<void> {
    const { store, outbox, log } = this.context;
    const { id } = this.peer;
    try {
      await store.write((tx) => outbox.settle(tx, id, settled));
    } catch (error) {
      if (outage(error)) throw error;
      const half = settled.length >> 1;
      if (half > 0) return this.#settle(settled.slice(0, half)).then(() => this.#settle(settled.slice(half)));
      for (const { row } of settled) {
        log.error({ err: error, peer: id, kind: row.kind, subject: row.subject }, "an answer broke its handler");
        await store.write((tx) => outbox.remove(tx, id, [row.seq]));
      }
    }
  }
}

function outcomeOf({ verdicts }: Ack, index: number): Outcome {
  const verdict = verdicts[index];
  if (!verdict) throw new Error("the peer acknowledged only part of a batch");
  if (verdict.failure === undefined) return { kind: "accepted", reply: verdict.reply };
  return { kind: "refused", error: RigError.parse(verdict.failure) };
}
