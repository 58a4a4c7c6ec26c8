import { asc } from "drizzle-orm";
import { ensure } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { type AlertRow, alerts } from "./tables.js";

export type OpenAlert = Pick<AlertRow, "id" | "code" | "subject" | "occurrence">;

/** By code, then by subject. */
type Index<T> = Map<string, Map<string, T>>;

/** Which alerts are open, kept in memory so that raising and clearing need no read. */
export class OpenAlerts {
  #committed: Index<OpenAlert> = new Map();
  /** What each running transaction has changed. Null is a cleared alert. */
  readonly #staged = new WeakMap<Transaction, Index<OpenAlert | null>>();

  get(code: string, subject: string, tx?: Transaction): OpenAlert | undefined {
    const staged = tx && this.#staged.get(tx)?.get(code)?.get(subject);
    return staged === undefined ? this.#committed.get(code)?.get(subject) : (staged ?? undefined);
  }

  count(code: string): number {
    return this.#committed.get(code)?.size ?? 0;
  }

  /** Every subject that has an alert in `tx`, and some whose alert `tx` has cleared. */
  subjects(code: string, tx: Transaction): string[] {
    return [this.#committed, this.#staged.get(tx)].flatMap((index) => [...(index?.get(code)?.keys() ?? [])]);
  }

  set(tx: Transaction, code: string, subject: string, alert: OpenAlert | null): void {
    const staged: Index<OpenAlert | null> = this.#staged.get(tx) ?? new Map();
    this.#staged.set(tx, staged);
    ensure(staged, code, () => new Map()).set(subject, alert);
    tx.afterCommit(() => {
      if (alert) ensure(this.#committed, code, () => new Map()).set(subject, alert);
      else this.#committed.get(code)?.delete(subject);
    });
  }

  /**
   * Reads the table again, since a commit whose answer was lost changed it and not the memory. Resolves to the alerts
   * that were raised a second time meanwhile, which the caller must delete.
   */
  async reload(tx: Transaction): Promise<OpenAlert[]> {
    const { id, code, subject, occurrence, severity, since, seq } = alerts;
    const rows = await tx.db
      .select({ id, code, subject, occurrence })
      .from(alerts)
      .orderBy(asc(severity), asc(since), asc(seq));
    const index: Index<OpenAlert> = new Map();
    const duplicates: OpenAlert[] = [];
    for (const row of rows) {
      const bySubject = ensure(index, row.code, () => new Map());
      const older = bySubject.get(row.subject);
      if (older) duplicates.push(older);
      bySubject.set(row.subject, row);
    }
    tx.afterCommit(() => {
      this.#committed = index;
    });
    return duplicates;
  }
}
