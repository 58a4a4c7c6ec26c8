import { isDeepStrictEqual } from "node:util";
import { eq } from "drizzle-orm";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadItem } from "../queue/item.js";
import { nudgeFor } from "../queue/notices.js";
import { items } from "../queue/tables.js";
import { policyOf } from "../seats/spec/supervision.js";
import { decideOffers, type Offer, type Replica } from "./offers.js";
import type { Supervision } from "./supervision.js";
import { poolOffers } from "./tables.js";
import { claimsOn, IN_TURN, inState } from "./work.js";

/** A replica that has neither claimed nor ended its turn by then is passed over, whatever its `idle_after`. */
const LONGEST_PATIENCE_MS = 60_000;

async function loadOffers(tx: Transaction, pool: string): Promise<Offer[] | undefined> {
  return (await tx.db.select().from(poolOffers).where(eq(poolOffers.pool, pool)))[0]?.offers;
}

/** By item: the last able replica to have been offered it, which is the one to be reminded of it. */
export async function lastOffers(
  tx: Transaction,
  supervision: Supervision,
  pool: string,
): Promise<Map<string, string>> {
  const offers = (await loadOffers(tx, pool)) ?? [];
  return new Map(offers.flatMap((offer) => (supervision.isAble(offer.seat) ? [[offer.item, offer.seat]] : [])));
}

/** Nudges replicas about a supervised pool's pending items. Resolves to when that is next due. */
export async function offerItems(tx: Transaction, supervision: Supervision, pool: string): Promise<number | undefined> {
  const { seats, itemStore } = supervision.parts;
  const names = seats.registry.replicas(pool).map(({ name }) => name);
  const plan = seats.registry.seat(names[0] ?? "")?.plan;
  if (!plan) return undefined;
  const { idleAfterMs } = policyOf(plan);
  const [before, claims, head] = await Promise.all([
    loadOffers(tx, pool),
    claimsOn(tx.db, [pool, ...names]),
    tx.db
      .select({ id: items.id, quiet: items.quiet, updatedAt: items.updatedAt })
      .from(items)
      .where(inState(pool, "pending"))
      .orderBy(...IN_TURN)
      .limit(names.length),
  ]);
  const claimants = new Set(claims.map(({ claimedBy }) => claimedBy));
  const replicas = names.map((seat): Replica => {
    const state = seats.monitor.stateOf(seat);
    const turnAt = state?.signals?.turn?.at ?? 0;
    const idle = state?.activity === "idle";
    return { seat, able: supervision.isAble(seat), idle, hasClaim: claimants.has(seat), turnAt };
  });
  const pending = head.map(({ id, quiet, updatedAt }) => ({ id, from: quiet ? updatedAt + idleAfterMs : 0 }));
  const patienceMs = Math.min(idleAfterMs, LONGEST_PATIENCE_MS);
  const view = { pending, claimed: claims.map(({ id }) => id), replicas, patienceMs };
  const { offers, added, dueAt } = decideOffers(before ?? [], view, tx.now);

  for (const { item: id, seat } of added) {
    const item = await loadItem(tx.db, id);
    const nudges = item ? nudgeFor({ ...item, quiet: false }) : [];
    await itemStore.messages.notify(
      tx,
      nudges.map((nudge) => ({ ...nudge, to: seat, seq: undefined })),
    );
  }
  if (isDeepStrictEqual(offers, before ?? [])) return dueAt;
  if (before) tx.update(poolOffers, pool, { offers });
  else tx.insert(poolOffers, { pool, offers });
  const concerned = new Set(offers.flatMap(({ item, seat }) => (added.some((one) => one.item === item) ? seat : [])));
  tx.afterCommit(() => {
    for (const seat of concerned) supervision.recheck(seat);
  });
  return dueAt;
}
