import { EventEmitter } from "node:events";
import { groupBy, indexBy } from "../../base/collections.js";
import { sha256 } from "../../base/secrets.js";
import { visible } from "../../base/visible.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { totalTokens } from "../agents/file-format.js";
import type { Spend } from "../seats/runtimes/spend.js";
import { dayOf, hourBefore, midnightBefore } from "./calendar.js";
import { add, excess, type Figures, figuresOf, NOTHING } from "./figures.js";
import { costOf } from "./prices.js";
import { type ResponseRow, type TotalRow, usageItems, usageResponses, usageTotals } from "./tables.js";
import { DIMENSIONS, loadItemTotals, loadTotals, totalId } from "./totals.js";

const LONGEST_KEY = 200;

/** Whom a response counts for. `item` is empty if there is none. */
export type Spender = Pick<ResponseRow, "seat" | "rig" | "item">;

const byIds = prepared((db) => db.select().from(usageResponses).where(anyOf(usageResponses.id, "ids")));

/** The name of a model or a workflow is anyone's text. */
function asKey(text: string): string {
  return visible(text.slice(0, LONGEST_KEY).toWellFormed());
}

/** Prices a response. `at` is its time by the node's clock. */
export function toResponse(spend: Spend, { seat, rig, item }: Spender, at: number): ResponseRow {
  const model = asKey(spend.model);
  return {
    id: sha256(spend.id).slice(0, 24),
    at,
    hour: hourBefore(at),
    midnight: midnightBefore(at),
    day: dayOf(at),
    seat: asKey(seat),
    rig: asKey(rig),
    item,
    model,
    ...figuresOf(spend, costOf({ ...spend, model })),
  };
}

/** Every response is counted here, once. `counted` is emitted after the commit. */
export class UsageStore extends EventEmitter<{ counted: [added: ResponseRow] }> {
  /** What this node has counted since it started. */
  sinceStart = NOTHING;
  /** Called inside the transaction, with the seats whose sums have grown. */
  readonly onRecord: Array<(tx: Transaction, seats: Set<string>) => Promise<void>> = [];

  async record(tx: Transaction, responses: ResponseRow[]): Promise<void> {
    if (responses.length === 0) return;
    const known = indexBy(await byIds(tx.db).execute({ ids: responses.map(({ id }) => id) }), ({ id }) => id);
    const growth: ResponseRow[] = [];
    for (const response of responses) {
      const counted = known.get(response.id);
      if (!counted) {
        known.set(response.id, response);
        tx.insert(usageResponses, response);
        growth.push(response);
        continue;
      }
      const more = excess(response, counted);
      if (totalTokens(more) === 0) continue;
      const whole = add(counted, more);
      known.set(response.id, { ...counted, ...whole });
      tx.update(usageResponses, response.id, whole);
      growth.push({ ...counted, ...more });
    }
    await Promise.all([addToTotals(tx, growth), addToItems(tx, growth)]);
    tx.afterCommit(() => {
      for (const added of growth) {
        this.sinceStart = add(this.sinceStart, added);
        this.emit("counted", added);
      }
    });
    for (const hook of this.onRecord) await hook(tx, new Set(growth.map(({ seat }) => seat)));
  }
}

async function addToTotals(tx: Transaction, growth: ResponseRow[]): Promise<void> {
  const added = new Map<string, TotalRow>();
  for (const response of growth) {
    const { hour, midnight } = response;
    for (const dimension of DIMENSIONS) {
      for (const [parent, start] of [[0, midnight] as const, [midnight, hour] as const]) {
        const key = response[dimension];
        const id = totalId(dimension, key, parent, start);
        const before = added.get(id);
        added.set(id, { ...(before ? add(before, response) : response), id, dimension, key, parent, start });
      }
    }
  }
  const stored = await loadTotals(tx.db, [...added.keys()]);
  for (const [id, row] of added) {
    const before = stored.get(id);
    if (before) tx.update(usageTotals, id, add(before, row));
    else tx.insert(usageTotals, row);
  }
}

async function addToItems(tx: Transaction, growth: ResponseRow[]): Promise<void> {
  const byItem = groupBy(growth, ({ item }) => item);
  const stored = await loadItemTotals(tx.db, [...byItem.keys()]);
  for (const [id, responses] of byItem) {
    const before = stored.get(id);
    const days = [...responses.map(({ midnight }) => midnight), ...(before ? [before.firstDay, before.lastDay] : [])];
    const figures = responses.reduce<Figures>(add, before ?? NOTHING);
    const row = { firstDay: Math.min(...days), lastDay: Math.max(...days), ...figures };
    if (before) tx.update(usageItems, id, row);
    else tx.insert(usageItems, { id, ...row });
  }
}
