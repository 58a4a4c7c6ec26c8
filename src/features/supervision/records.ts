import { isDeepStrictEqual } from "node:util";
import { eq } from "drizzle-orm";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { NEW_RECORD, type SeatRecord } from "./state.js";
import { accountLimits, type LimitRow, supervisedSeats } from "./tables.js";

export interface Stored {
  records: Map<string, SeatRecord>;
  limits: LimitRow[];
}

/** Read this before deliveries begin, so that a limit holds them from the first. */
export async function loadStored({ db }: Store): Promise<Stored> {
  const rows = await db.select().from(supervisedSeats);
  return {
    records: new Map(rows.map(({ seat, record }) => [seat, record])),
    limits: await db.select().from(accountLimits),
  };
}

/** The seats' records. A change is always made to the table's, so that none is lost to another in the same commit. */
export class SeatRecords {
  constructor(private readonly committed: Map<string, SeatRecord>) {}

  get(seat: string): SeatRecord {
    return this.committed.get(seat) ?? NEW_RECORD;
  }

  async change(
    tx: Transaction,
    seat: string,
    next: (record: SeatRecord) => SeatRecord | Promise<SeatRecord>,
  ): Promise<void> {
    const [row] = await tx.db.select().from(supervisedSeats).where(eq(supervisedSeats.seat, seat));
    const before = row?.record ?? NEW_RECORD;
    const record = await next(before);
    tx.afterCommit(() => this.committed.set(seat, record));
    if (isDeepStrictEqual(record, before)) return;
    if (row) tx.update(supervisedSeats, seat, { record });
    else tx.insert(supervisedSeats, { seat, record });
  }

  delete(tx: Transaction, seat: string): void {
    tx.delete(supervisedSeats, seat);
    tx.afterCommit(() => this.committed.delete(seat));
  }
}
