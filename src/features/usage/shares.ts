import { eq, like } from "drizzle-orm";
import type { BudgetAnswer, UsageShare } from "../../api/gen/rigmesh/v1/usage.js";
import { parseSeat } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { totalTokens } from "../agents/file-format.js";
import type { Layout } from "../layouts/layout.js";
import { DAY_MS, dayOf, midnightAfter, midnightBefore } from "./calendar.js";
import { budgetAnswers, usageShares } from "./tables.js";
import { itemTotal, MOST_ROWS, totalsSince } from "./totals.js";

/** The day that a rig's budgets count, which is its home's. */
export interface BudgetDay {
  start: number;
  end: number;
  /** As `2027-01-31`, and the same on all of the rig's hosts. */
  name: string;
}

export function localDay(now: number): BudgetDay {
  return { start: midnightBefore(now), end: midnightAfter(now), name: dayOf(now) };
}

/** What other hosts have reported about a rig or an item. */
async function reported(tx: Transaction, owner: string): Promise<UsageShare[]> {
  const { key, host, since: sinceMs, tokens, nanoUsd } = usageShares;
  return tx.db.select({ key, host, sinceMs, tokens, nanoUsd }).from(usageShares).where(eq(usageShares.owner, owner));
}

/** What the seats of a rig across hosts have used today, here and as last reported from elsewhere. */
export async function sharesOfRig(
  tx: Transaction,
  { name: rig, home }: Layout,
  self: string,
): Promise<{ day: BudgetDay; shares: UsageShare[] }> {
  const others = (await reported(tx, rig)).filter(({ host }) => host !== self);
  const told = others.find(({ key, host }) => key === rig && host === home)?.sinceMs;
  let { start, end } = localDay(tx.now);
  if (told !== undefined) {
    // While the home is away, its days are taken to have 24 hours.
    start = told + Math.max(0, Math.floor((tx.now - told) / DAY_MS)) * DAY_MS;
    end = start + DAY_MS;
  }
  const own = (await totalsSince(tx, "seat", start, MOST_ROWS))
    .filter(({ key }) => parseSeat(key).rig === rig)
    .map((sum) => ({ key: sum.key, host: self, sinceMs: start, tokens: totalTokens(sum), nanoUsd: sum.nanoUsd }));
  return {
    day: { start, end, name: new Date(start + DAY_MS / 2).toISOString().slice(0, 10) },
    shares: [...own, ...others.filter(({ key, sinceMs }) => key !== rig && sinceMs === start)],
  };
}

/** What an item has cost on each host that has had it. */
export async function sharesOfItem(tx: Transaction, item: string, self: string): Promise<UsageShare[]> {
  const [own, others] = await Promise.all([itemTotal(tx.db, item), reported(tx, item)]);
  const share = { key: item, host: self, sinceMs: 0, tokens: totalTokens(own), nanoUsd: own.nanoUsd };
  return [share, ...others.filter(({ host }) => host !== self)];
}

/** `owner` is the rig of a seat's share, or else the item. */
export async function storeShares(tx: Transaction, owner: string, shares: UsageShare[]): Promise<void> {
  const idOf = ({ key, host }: UsageShare): string => `${owner} ${key} ${host}`;
  const known = indexBy(await reported(tx, owner), idOf);
  for (const share of shares) {
    const { sinceMs: since, key, host, tokens, nanoUsd } = share;
    const id = idOf(share);
    const before = known.get(id);
    const hasGrown = !before || tokens > before.tokens || nanoUsd > before.nanoUsd;
    // The day's start moves back as well as on if the home changes its time zone.
    if (since === before?.sinceMs && !hasGrown) continue;
    tx.delete(usageShares, id);
    tx.insert(usageShares, { id, owner, key, host, since, tokens, nanoUsd, updatedAt: tx.now });
    known.set(id, share);
  }
}

/** The answers whose id matches a LIKE pattern. */
export async function answersLike(tx: Transaction, pattern: string): Promise<BudgetAnswer[]> {
  const rows = await tx.db
    .select()
    .from(budgetAnswers)
    .where(like(budgetAnswers.id, pattern))
    .orderBy(budgetAnswers.id);
  return rows.map(({ id, raisedTo, quietUntil }) => ({ id, raisedTo: raisedTo ?? 0, quietUntilMs: quietUntil }));
}

/** Of two answers to one limit, the one that raised it further is the later. */
export async function storeAnswer(tx: Transaction, { id, raisedTo, quietUntilMs }: BudgetAnswer): Promise<void> {
  const [before] = await tx.db.select().from(budgetAnswers).where(eq(budgetAnswers.id, id));
  if (before && (raisedTo - (before.raisedTo ?? 0) || quietUntilMs - before.quietUntil) <= 0) return;
  tx.delete(budgetAnswers, id);
  tx.insert(budgetAnswers, { id, raisedTo, quietUntil: quietUntilMs });
}
