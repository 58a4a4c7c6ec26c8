import { and, desc, eq, gte, inArray, sql } from "drizzle-orm";
import { parseSeat } from "../../api/names.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { totalTokens } from "../agents/file-format.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import type { Budget } from "../seats/spec/budget.js";
import { midnightBefore } from "./calendar.js";
import { add, type Figures, isUnpriced, NANO, NOTHING, UNKNOWN } from "./figures.js";
import type { HeldItems } from "./held-items.js";
import { type BudgetDay, localDay, sharesOfItem, sharesOfRig } from "./shares.js";
import { budgetAnswers, usageResponses } from "./tables.js";
import { dayTotals } from "./totals.js";

/** One limit over one day or one item. */
export interface Limit {
  /** The key of its answer. It has the amount in the file, so a changed file starts afresh. */
  id: string;
  /** `price` stands for any limit in dollars, on a seat whose cost cannot be known. */
  kind: keyof Budget | "price";
  amount: number;
  spent: number;
  /** The item, or for `price` the model. */
  about?: string;
}

/** A limit that has been reached. */
export interface Breach extends Limit {
  /** The rig, pool or seat that it holds. */
  subject: string;
  /** Its amount, or what a person raised that to. */
  allowed: number;
  quiet: boolean;
}

export interface Standing {
  breach: Breach | undefined;
  /** All of them, reached or not. */
  limits: Breach[];
  /** The most that is used of any of its limits, from 0 on. */
  used: number;
  dayEndsAt: number;
}

export function rigOf(subject: string): string {
  return subject.includes("@") ? parseSeat(subject).rig : subject;
}

function budgetOf(registry: SeatRegistry, rig: string, owner: string | undefined): Budget | undefined {
  return registry.rig(rig)?.plan.budgets?.find((budget) => budget.owner === owner);
}

/** Whether any budget covers the seat. */
export function hasBudget(registry: SeatRegistry, seat: string): boolean {
  const entry = registry.find(seat);
  return entry !== undefined && [entry.rig, entry.pool ?? seat].some((owner) => budgetOf(registry, entry.rig, owner));
}

async function spentToday(tx: Transaction, dimension: "rig" | "seat", keys: string[]): Promise<Figures> {
  return [...(await dayTotals(tx.db, dimension, keys, midnightBefore(tx.now))).values()].reduce(add, NOTHING);
}

/** What a rig, pool or seat has used in its rig's day, on all hosts. */
async function usedToday(
  tx: Transaction,
  registry: SeatRegistry,
  owner: string,
): Promise<{ day: BudgetDay; sums: Array<{ tokens: number; nanoUsd: number }> }> {
  const { layouts } = registry;
  const [rig, layout] = [rigOf(owner), layouts.get(rigOf(owner))];
  const keys = [owner, ...(owner === rig ? [] : (layout ?? registry).replicas(owner).map(({ name }) => name))];
  if (layout) {
    const { day, shares } = await sharesOfRig(tx, layout, layouts.self);
    return { day, sums: shares.filter(({ key }) => owner === rig || keys.includes(key)) };
  }
  const today = await spentToday(tx, owner === rig ? "rig" : "seat", keys);
  return { day: localDay(tx.now), sums: [{ tokens: totalTokens(today), nanoUsd: today.nanoUsd }] };
}

function total<Figure extends string>(sums: Array<Record<Figure, number>>, figure: Figure): number {
  return sums.reduce((sum, one) => sum + one[figure], 0);
}

async function dayLimits(
  tx: Transaction,
  registry: SeatRegistry,
  owner: string,
): Promise<{ day?: BudgetDay; limits: Limit[] }> {
  const budget = budgetOf(registry, rigOf(owner), owner);
  if (!budget) return { limits: [] };
  const { day, sums } = await usedToday(tx, registry, owner);
  const spent = { usd_per_day: total(sums, "nanoUsd") / NANO, tokens_per_day: total(sums, "tokens") };
  const limits = (["usd_per_day", "tokens_per_day"] as const).flatMap((kind) => {
    const amount = budget[kind];
    return amount ? { id: `${owner} ${kind} ${amount} ${day.name}`, kind, amount, spent: spent[kind] } : [];
  });
  return { day, limits };
}

async function unpricedModel(tx: Transaction, seat: string): Promise<string | undefined> {
  const { at, model, unknown } = usageResponses;
  const today = and(gte(at, midnightBefore(tx.now)), eq(usageResponses.seat, seat));
  const unpriced = and(today, sql`${unknown} & ${UNKNOWN.cost}::smallint <> 0`);
  const [last] = await tx.db.select({ model }).from(usageResponses).where(unpriced).orderBy(desc(at)).limit(1);
  return last?.model;
}

async function seatLimits(tx: Transaction, registry: SeatRegistry, held: HeldItems, seat: string): Promise<Limit[]> {
  const entry = registry.find(seat);
  if (!entry) return [];
  const budgets = [entry.pool ?? seat, entry.rig].flatMap((owner) => budgetOf(registry, entry.rig, owner) ?? []);
  if (!budgets.some((budget) => budget.usd_per_day ?? budget.usd_per_item)) return [];
  const limits: Limit[] = [];
  const [item, amount] = [held.now(seat), budgets.find((budget) => budget.usd_per_item)?.usd_per_item];
  if (item && amount) {
    const spent = total(await sharesOfItem(tx, item, registry.layouts.self), "nanoUsd") / NANO;
    limits.push({ id: `${item} ${amount}`, kind: "usd_per_item", amount, spent, about: item });
  }
  if (isUnpriced(await spentToday(tx, "seat", [seat]))) {
    const about = await unpricedModel(tx, seat);
    limits.push({ id: `${seat} price ${localDay(tx.now).name}`, kind: "price", amount: 0, spent: 0, about });
  }
  return limits;
}

/** Compares what a rig, pool or seat has spent with its own limits. */
export async function standingOf(
  tx: Transaction,
  registry: SeatRegistry,
  held: HeldItems,
  subject: string,
): Promise<Standing> {
  const { day = localDay(tx.now), limits } = await dayLimits(tx, registry, subject);
  limits.push(...(await seatLimits(tx, registry, held, subject)));
  const ids = limits.flatMap(({ id, spent, amount }) => (spent >= amount ? id : []));
  const answers =
    ids.length === 0 ? [] : await tx.db.select().from(budgetAnswers).where(inArray(budgetAnswers.id, ids));
  const answered = limits.map((limit): Breach => {
    const answer = answers.find(({ id }) => id === limit.id);
    return { ...limit, subject, allowed: answer?.raisedTo ?? limit.amount, quiet: (answer?.quietUntil ?? 0) > tx.now };
  });
  return {
    limits: answered,
    breach: answered.find(({ spent, allowed }) => spent >= allowed),
    used: Math.max(0, ...answered.map(({ spent, allowed }) => (allowed > 0 ? spent / allowed : 0))),
    dayEndsAt: day.end,
  };
}
