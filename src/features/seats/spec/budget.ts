import { count, type DataOf, number, record } from "../../../platform/files/schema.js";
import type { Member } from "./members.js";

function dollars(what: string): ReturnType<typeof number> {
  return number(`${what}: a number of US dollars above 0, such as 20 or 2.5.`, { exclusiveMinimum: 0, maximum: 1e6 });
}

const LIMITS = record("What its seats may spend together, such as `{ usd_per_day: 20 }`.", {
  usd_per_day: dollars("The most for a day"),
  usd_per_item: dollars("The most for one item"),
  tokens_per_day: count("The most tokens for a day, cached ones included: a whole number such as 5000000."),
});

/** A key that is only warned of would leave the seats with no limit. */
export const BUDGET = { ...LIMITS, additionalProperties: false };

export type Budget = DataOf<typeof BUDGET>;

/** `owner` is the name of the rig, of a pool, or of a seat that is in no pool. */
export type BudgetPlan = Budget & { owner: string };

export function planBudgets(rig: { name: string; budget?: Budget }, members: Member[]): BudgetPlan[] {
  const owners = members.flatMap(({ spec, pool, seats }) =>
    (pool ? [pool] : seats).map((name) => ({ name, budget: spec.budget })),
  );
  return [rig, ...owners].flatMap(({ name, budget }) => (budget ? { ...budget, owner: name } : []));
}
