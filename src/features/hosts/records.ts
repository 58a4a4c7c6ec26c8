import { attempt, RigError } from "../../api/errors.js";
import type { OutboxRecord, Verdict } from "../../api/gen/rigmesh/v1/peer.js";
import { type Codec, decode } from "../../api/rpc.js";
import { groupBy } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { outage } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Peer } from "./registry.js";

/** A kind of durable record. The mesh carries it without knowing what it means. */
export interface RecordKind<T> {
  name: string;
  codec: Codec<T>;
  /** Whether a user asked for it, unlike a status report. `rig host rm` needs --force while any such record waits. */
  work: boolean;
  /** It is committed before the records that follow it are looked at, since they depend on what it puts in memory. */
  barrier?: boolean;
}

export interface Arrival<T> {
  record: T;
  /** Its place among all records of its batch, for rows whose order matters across kinds. */
  seq: number;
}

export type Outcome =
  | { kind: "accepted"; reply: Buffer }
  | { kind: "refused"; error: RigError }
  /** The peer was removed. If the record was ever `written` to the link, it may have arrived. */
  | { kind: "abandoned"; written: boolean };

export interface Settlement {
  subject: string;
  outcome: Outcome;
}

export interface RecordHandler<T> {
  /**
   * Stores arrivals, in order, and answers each with a reply, nothing, or a refusal. A record arrives again if its
   * ack was lost or its sender was restored from a backup, so this must know a repeat by the id inside it.
   */
  receive(tx: Transaction, peer: Peer, arrivals: Arrival<T>[]): Promise<Array<Buffer | undefined | RigError>>;
  /** Runs on the sending host, in the commit that takes the records out of the outbox. */
  settle?(tx: Transaction, peerId: string, settlements: Settlement[]): Promise<void>;
}

interface Slot {
  record: OutboxRecord;
  seq: number;
  verdict: Verdict;
}

const NO_REPLY = Buffer.alloc(0);

function verdictOf(answer: Buffer | undefined | RigError): Verdict {
  return answer instanceof RigError
    ? { reply: NO_REPLY, failure: JSON.stringify(answer) }
    : { reply: answer ?? NO_REPLY };
}

/** Hands records to the features that own them. Within a batch, kinds are handled in the order they were registered. */
export class RecordHandlers {
  readonly #receivers = new Map<string, (tx: Transaction, peer: Peer, slots: Slot[]) => Promise<void>>();
  readonly #settlers = new Map<string, RecordHandler<unknown>["settle"]>();
  readonly #barriers = new Set<string>();
  readonly workKinds: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly log: Log,
  ) {}

  register<T>(kind: RecordKind<T>, handler: RecordHandler<T>): void {
    if (kind.work) this.workKinds.push(kind.name);
    if (kind.barrier) this.#barriers.add(kind.name);
    this.#settlers.set(kind.name, handler.settle);
    this.#receivers.set(kind.name, async (tx, peer, slots) => {
      const arrivals = slots.flatMap((slot) => {
        const record = attempt(() => decode(kind.codec, slot.record.body));
        if (!(record instanceof RigError)) return [{ slot, record, seq: slot.seq }];
        slot.verdict = verdictOf(record);
        return [];
      });
      const answers = await handler.receive(tx, peer, arrivals);
      for (const [index, { slot }] of arrivals.entries()) slot.verdict = verdictOf(answers[index]);
    });
  }

  /** Resolves after the commit. It rejects only if the database cannot take anything now. */
  async receive(peer: Peer, records: OutboxRecord[]): Promise<Verdict[]> {
    const cut = records.findIndex(({ kind }) => this.#barriers.has(kind)) + 1;
    if (cut > 0 && cut < records.length) return this.#receiveInTwo(peer, records, cut);
    try {
      return await this.store.write(async (tx) => {
        const verdict = verdictOf(
          new RigError(
            "protocol_mismatch",
            "The other host does not know this kind of record.",
            "Upgrade rigmesh there.",
          ),
        );
        const slots = records.map((record) => ({ record, seq: tx.seq(), verdict }));
        const byKind = groupBy(slots, (slot) => slot.record.kind);
        for (const [name, receive] of this.#receivers) {
          const alike = byKind.get(name);
          if (alike) await receive(tx, peer, alike);
        }
        return slots.map((slot) => slot.verdict);
      });
    } catch (error) {
      if (outage(error)) throw error;
      // A record that breaks its handler is refused alone, or it would block the link for good.
      if (records.length > 1) return this.#receiveInTwo(peer, records, records.length >> 1);
      this.log.error({ err: error, peer: peer.id, kind: records[0]?.kind }, "a record broke its handler");
      return [verdictOf(RigError.from(error))];
    }
  }

  async #receiveInTwo(peer: Peer, records: OutboxRecord[], cut: number): Promise<Verdict[]> {
    return [...(await this.receive(peer, records.slice(0, cut))), ...(await this.receive(peer, records.slice(cut)))];
  }

  async settle(tx: Transaction, peerId: string, settled: Array<Settlement & { kind: string }>): Promise<void> {
    for (const [kind, alike] of groupBy(settled, (settlement) => settlement.kind)) {
      await this.#settlers.get(kind)?.(tx, peerId, alike);
    }
  }
}
