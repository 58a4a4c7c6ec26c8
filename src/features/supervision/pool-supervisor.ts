import { isDeepStrictEqual } from "node:util";
import { and, eq, isNull, sql } from "drizzle-orm";
import { NODE_SENDER } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadItem } from "../queue/item.js";
import { nudgeFor } from "../queue/notices.js";
import { type ItemRow, items } from "../queue/tables.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { policyOf } from "../seats/spec/supervision.js";
import { decideOffers, type Offer, type Replica } from "./offers.js";
import { fallBackFor, remindRemote } from "./remote-offers.js";
import type { Supervision } from "./supervision.js";
import { poolOffers } from "./tables.js";
import { type BriefItem, claimsOn, IN_TURN, inState, workOf } from "./work.js";

/** A replica that has neither claimed nor ended its turn by then is passed over, whatever its `idle_after`. */
const LONGEST_CLAIM_TIMEOUT_MS = 60_000;

async function loadOffers(tx: Transaction, pool: string): Promise<Offer[] | undefined> {
  return (await tx.db.select().from(poolOffers).where(eq(poolOffers.pool, pool)))[0]?.offers;
}

/** By item: its last offer to a replica that is able, which is the one to be reminded of it. */
function lastAble(supervision: Supervision, pool: string, offers: Offer[]): Map<string, Offer> {
  const remote = supervision.parts.itemStore.remoteReplicas.of(pool);
  const isAble = ({ seat }: Offer): boolean =>
    remote.find((one) => one.seat === seat)?.able ?? supervision.isAble(seat);
  return indexBy(offers.filter(isAble), ({ item }) => item);
}

export async function lastOffers(tx: Transaction, supervision: Supervision, pool: string): Promise<Map<string, Offer>> {
  return lastAble(supervision, pool, (await loadOffers(tx, pool)) ?? []);
}

/** As `workOf`, but a limited seat leaves its pool's pending items to the replicas on other hosts that can work. */
export async function ownWork(tx: Transaction, supervision: Supervision, plan: SeatPlan): Promise<BriefItem[]> {
  const work = await workOf(tx.db, plan);
  const remote =
    plan.pool && supervision.limitOn(plan.name) ? supervision.parts.itemStore.remoteReplicas.of(plan.pool) : [];
  return remote.some(({ able }) => able)
    ? work.filter((item) => item.claimedBy ?? item.destination !== plan.pool)
    : work;
}

/** Whether it came back from another host without its replica having seen it, as when its files took too long. */
function cameBackUnseen({ history }: Pick<ItemRow, "history">): boolean {
  const [unclaim, move] = history.slice(-2);
  return move?.verb === "move" && unclaim?.verb === "unclaim" && unclaim.actorSession.startsWith(`${NODE_SENDER}@`);
}

/** Nudges replicas on any host about a supervised pool's pending items. Resolves to when that is next due. */
export async function offerItems(tx: Transaction, supervision: Supervision, pool: string): Promise<number | undefined> {
  const { seats, itemStore } = supervision.parts;
  const { remoteReplicas } = itemStore;
  const names = seats.registry.replicas(pool).map(({ name }) => name);
  const remote = remoteReplicas.of(pool);
  const plan = seats.registry.seat(names[0] ?? "")?.plan;
  const idleAfterMs = plan ? policyOf(plan).idleAfterMs : remoteReplicas.idleAfterMs(pool);
  if (idleAfterMs === undefined) return undefined;
  const { id, quiet, updatedAt, history, claimedBy } = items;
  const isLent = and(eq(items.destination, pool), sql`state = 'in-progress' and follower is not null`);
  const [before, own, lent, head] = await Promise.all([
    loadOffers(tx, pool),
    claimsOn(tx.db, [pool, ...names]),
    remote.length > 0 ? tx.db.select({ id, claimedBy }).from(items).where(isLent) : [],
    tx.db
      .select({ id, quiet, updatedAt, history })
      .from(items)
      .where(and(inState(pool, "pending"), isNull(items.fetching)))
      .orderBy(...IN_TURN)
      .limit(names.length + remote.length),
  ]);
  const claims = [...own, ...lent];
  const claimants = new Set(claims.map(({ claimedBy }) => claimedBy));
  const replicas = names.map((seat): Replica => {
    const state = seats.monitor.stateOf(seat);
    const turnAt = state?.signals?.turn?.at ?? 0;
    const idle = state?.activity === "idle";
    return { seat, able: supervision.isAble(seat), idle, hasClaim: claimants.has(seat), turnAt };
  });
  replicas.push(...remote.map((one) => ({ ...one, hasClaim: one.hasClaim || claimants.has(one.seat) })));
  const pending = head.map(({ id, quiet, updatedAt }) => ({ id, from: quiet ? updatedAt + idleAfterMs : 0 }));
  const claimTimeoutMs = Math.min(idleAfterMs, LONGEST_CLAIM_TIMEOUT_MS);
  const view = { pending, claimed: claims.map(({ id }) => id), replicas, claimTimeoutMs };
  const unseen = indexBy(head.filter(cameBackUnseen), ({ id }) => id);
  const counted = structuredClone(before ?? []).filter(({ item, at }) => at >= (unseen.get(item)?.updatedAt ?? 0));
  const { offers, added, dueAt: offerAt } = decideOffers(counted, view, tx.now);

  for (const { item: id, seat } of added) {
    const item = await loadItem(tx.db, id);
    const nudges = item ? nudgeFor({ ...item, quiet: false }) : [];
    await remoteReplicas.notify(
      tx,
      pool,
      nudges.map((nudge) => ({ ...nudge, to: seat, seq: undefined })),
    );
  }
  const latest = lastAble(supervision, pool, offers);
  const last = pending.flatMap(({ id }) => latest.get(id) ?? []).filter(({ seat }) => !claimants.has(seat));
  const dueAt = Math.min(offerAt, await remindRemote(tx, supervision, pool, { before: before ?? [], offers, last }));
  const limited = remote.find(({ fallback }) => fallback !== undefined);
  if (limited && !replicas.some(({ able }) => able))
    await fallBackFor(
      tx,
      supervision,
      limited,
      pending.map(({ id }) => id),
    );

  if (isDeepStrictEqual(offers, before ?? [])) return dueAt;
  if (before) tx.update(poolOffers, pool, { offers });
  else tx.insert(poolOffers, { pool, offers });
  const concerned = new Set(offers.flatMap(({ item, seat }) => (added.some((one) => one.item === item) ? seat : [])));
  tx.afterCommit(() => {
    for (const seat of concerned) supervision.recheck(seat);
  });
  return dueAt;
}
