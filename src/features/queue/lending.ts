import type { BorrowRequest } from "../../api/gen/rigmesh/v1/pools.js";
import { LIMITS } from "../../api/limits.js";
import { checkId } from "../../api/names.js";
import { ensure } from "../../base/collections.js";
import { pageLimit } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkNote } from "./change.js";
import { goneTo, isTakeable, itemNotFound, loadItem } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { firstInLine } from "./next.js";
import { POOL_NUDGE } from "./records.js";
import type { ItemRow } from "./tables.js";
import { transferItems } from "./transfer.js";
import { transition } from "./transitions.js";

/**
 * At a pool's home: claims its items for replicas on other hosts, and sends them there. An item leaves only when it is
 * claimed, so all replicas take from one line, and a host that goes away keeps no more than it is working on.
 */
export class Lending {
  /** By pool: the hosts on which someone waits for an item. They ask again whenever their link comes back. */
  readonly #waiting = new Map<string, Set<string>>();

  constructor(
    private readonly store: Store,
    private readonly itemStore: ItemStore,
  ) {
    itemStore.onChange.push((tx, changes) => {
      if (this.#waiting.size === 0) return;
      const filled = changes.flatMap(({ after }) => (isTakeable(after, itemStore.self) ? after.destination : []));
      for (const pool of new Set(filled)) {
        const hosts = this.#waiting.get(pool);
        for (const host of hosts ?? []) {
          itemStore.mesh.report(tx, host, POOL_NUDGE, pool, { pool, body: "" });
          tx.afterCommit(() => hosts?.delete(host));
        }
      }
    });
  }

  /** Resolves to the ids of the items that are on their way. */
  lend(request: BorrowRequest, host: string, signal: AbortSignal): Promise<string[]> {
    const { itemStore } = this;
    const { pool, seat, note, lease } = request;
    itemStore.remoteReplicas.requireHost(pool, host, seat === pool ? [] : [seat]);
    checkNote(note);
    const ticket = checkId(request.ticket);
    const actor = { seat, host, pool, inSeat: false, operator: false };
    return this.store.write(async (tx) => {
      const rows = signal.aborted ? [] : await this.#choose(tx, request);
      if (rows.length === 0 && request.waits) ensure(this.#waiting, pool, () => new Set()).add(host);
      const claims = rows.map((before) => ({
        before,
        after: { ...transition({ ...before, host }, { verb: "claim", note, lease }, actor, tx.now), host: before.host },
      }));
      await itemStore.record(
        tx,
        claims.map((claim) => ({ lent: true, ...claim })),
      );
      const claimed = claims.map(({ after }) => after);
      await transferItems(tx, itemStore, claimed, host, ticket);
      return rows.map(({ id }) => id);
    });
  }

  async #choose(tx: Transaction, { pool, id, count, aheadOf }: BorrowRequest): Promise<ItemRow[]> {
    if (id === undefined) {
      const rows = await firstInLine(tx, this.itemStore, pool, pageLimit(count), LIMITS.pageBytes);
      const isAhead = (row: ItemRow): boolean =>
        !aheadOf || (row.urgency - aheadOf.urgency || row.createdAt - aheadOf.createdAtMs) < 0;
      return rows.filter(isAhead);
    }
    const item = await loadItem(tx.db, checkId(id));
    if (item?.destination !== pool) throw itemNotFound(id);
    if (item.host !== this.itemStore.self) throw goneTo(item);
    return [item];
  }
}
