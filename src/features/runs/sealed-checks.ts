import { attempt, RigError } from "../../api/errors.js";
import { ensure } from "../../base/collections.js";
import { NotReady } from "../../base/not-ready.js";
import type { ItemRow } from "../queue/tables.js";
import type { ItemSeals } from "./item-seals.js";

/** Seals outlast the write that is run again to use them, also while that waits for those of its other items. */
const KEEP_MS = 60_000;

interface Fetched {
  /** Undefined if the host that has them did not answer. */
  seals: ItemSeals | undefined;
  forget: NodeJS.Timeout;
}

/** Checks sealed bodies with their secrets filled in, inside a write, which cannot wait for another host. */
export class SealedChecks {
  readonly #byId = new Map<string, Fetched | Promise<void>>();

  /**
   * Throws `NotReady` until `fetch` has ended. If that fails the item passes, because a link that broke just then must
   * not turn good work away.
   */
  run(id: string, fetch: () => Promise<ItemSeals>, item: ItemRow, check: (whole: ItemRow) => void): void {
    const fetched = ensure(this.#byId, id, async () => {
      const seals = await fetch().catch(() => undefined);
      this.#byId.set(id, { seals, forget: setTimeout(() => this.#byId.delete(id), KEEP_MS).unref() });
    });
    if (fetched instanceof Promise) throw new NotReady(fetched);
    const { seals, forget } = fetched;
    forget.refresh();
    if (!seals) return;
    const refusal = attempt(() => check({ ...item, body: seals.open(item.body) }));
    // A refusal is stored, and may name a key that is a secret.
    if (refusal instanceof RigError) throw new RigError(refusal.code, seals.seal(refusal.message), refusal.hint);
  }
}
