import { attempt, RigError } from "../../api/errors.js";
import { OpenEntries, type OpenEntry, type OutboxRecord } from "../../api/gen/rigmesh/v1/peer.js";
import { checkId } from "../../api/names.js";
import { decode, encode } from "../../api/rpc.js";
import { indexBy } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { Page } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Outcome, RecordHandlers } from "./records.js";

export interface OpenRow extends OpenEntry {
  seq: number;
}

/** One kind of open work that two hosts must agree on. */
export interface Comparison {
  /** The kind of its records. */
  name: string;
  /** A page of what is open with this peer, in `seq` order. It must not read closed rows. */
  list(db: Database, peerId: string, afterSeq: number): Promise<Page<OpenRow>>;
  /** Runs on the peer, and replies about those entries that the lister must act on. */
  answer(tx: Transaction, peerId: string, entries: OpenEntry[]): Promise<OpenEntry[]>;
  /** Runs on the lister. No later record has been sent since the page was, but its rows may have changed. */
  apply(tx: Transaction, peerId: string, rows: OpenRow[], replies: Map<string, OpenEntry>): Promise<void>;
}

/** One page on its way. It is never stored: if its stream breaks, it is read again for the next. */
export interface PageExchange {
  record: OutboxRecord;
  apply(tx: Transaction, outcome: Outcome): Promise<void>;
  /** Moves on to the next page. */
  finish(outcome: Outcome): void;
}

export function answerComparison(handlers: RecordHandlers, comparison: Comparison): void {
  handlers.register(
    { name: comparison.name, codec: OpenEntries, work: false },
    {
      async receive(tx, peer, arrivals) {
        const replies: Buffer[] = [];
        for (const { record } of arrivals) {
          const valid = record.entries.filter(({ id }) => !(attempt(() => checkId(id)) instanceof RigError));
          replies.push(encode(OpenEntries, { entries: await comparison.answer(tx, peer.id, valid) }));
        }
        return replies;
      },
    },
  );
}

/**
 * One pass over all that is open with a peer. The outbox alone keeps two hosts in step only while neither forgets
 * anything, and a removal or a restore does. Both need a restart or a new pairing, so a pass follows each of those, and
 * a mere reconnect continues the pass where it was.
 */
export class Reconciliation {
  readonly #remaining: Comparison[];
  #afterSeq = 0;

  constructor(
    comparisons: readonly Comparison[],
    private readonly peerId: string,
  ) {
    this.#remaining = [...comparisons];
  }

  /** Resolves to undefined once the pass is complete. */
  async nextPage(db: Database): Promise<PageExchange | undefined> {
    for (let comparison = this.#remaining[0]; comparison; comparison = this.#remaining[0]) {
      const current = comparison;
      const { rows, next } = await current.list(db, this.peerId, this.#afterSeq);
      if (rows.length === 0) {
        this.#advance(current, undefined);
        continue;
      }
      return {
        record: { kind: current.name, body: encode(OpenEntries, { entries: rows }) },
        apply: async (tx, outcome) => {
          if (outcome.kind !== "accepted") return;
          const replies = indexBy(decode(OpenEntries, outcome.reply).entries, ({ id }) => id);
          await current.apply(tx, this.peerId, rows, replies);
        },
        finish: (outcome) => {
          const unsupported = outcome.kind === "refused" && outcome.error.code === "protocol_mismatch";
          this.#advance(current, unsupported ? undefined : next);
        },
      };
    }
    return undefined;
  }

  /** The sessions of two streams can overlap, so a page may be finished twice. */
  #advance(comparison: Comparison, nextSeq: number | undefined): void {
    if (comparison !== this.#remaining[0]) return;
    this.#afterSeq = nextSeq ?? 0;
    if (nextSeq === undefined) this.#remaining.shift();
  }
}
