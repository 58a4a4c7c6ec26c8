import { and, eq, sql } from "drizzle-orm";
import type { Alerts } from "../alerts/alerts.js";
import type { AlertDraft, AlertSource, Answer } from "../alerts/definition.js";
import { GUARD_CHOICES, type HeldWork } from "../messages/alerts.js";
import { changeAsAnswer } from "./alert-choices.js";
import { LOOP_GUARD, loadItems, sourceOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { summaryOf } from "./notices.js";
import { type ItemRow, items } from "./tables.js";

function draftOf(item: ItemRow): AlertDraft {
  const summary = `${item.id} for ${item.destination} is being held: agents have passed work on ${item.hops} times in a row.`;
  const detail = summaryOf(item);
  return {
    subject: item.id,
    since: item.createdAt,
    summary,
    detail,
    body: `${summary}\n${detail}`,
    choices: GUARD_CHOICES,
    from: sourceOf(item),
  };
}

/** The items that the loop guard holds, as causes of `guard.tripped`. It also tells the guard what each seat takes up. */
export function heldItems(alerts: Alerts, itemStore: ItemStore): HeldWork {
  const { self, messages } = itemStore;
  const isHeld = (item: ItemRow | undefined): boolean => item?.blockedOn === LOOP_GUARD && item.host === self;
  return {
    async subjects(tx) {
      const held = and(sql`state = 'blocked'`, eq(items.blockedOn, LOOP_GUARD), eq(items.host, self));
      return (await tx.db.select({ id: items.id }).from(items).where(held)).map(({ id }) => id);
    },
    describe: async (tx, ids) => [...(await loadItems(tx.db, ids)).values()].filter(isHeld).map(draftOf),
    answer: (answer: Answer) =>
      changeAsAnswer(alerts, itemStore, answer, {
        note: answer.text,
        ...(answer.choice === "release" ? { verb: "resolve" } : { verb: "update", state: "canceled" }),
      }),
    raiseWith(tripped: AlertSource) {
      itemStore.onChange.push((tx, changes) => {
        for (const { before, after, sender, lent } of changes) {
          if (isHeld(after)) tripped.raise(tx, draftOf(after));
          else if (isHeld(before)) {
            tripped.clear(tx, after.id);
            if (after.history.at(-1)?.verb === "resolve") tx.update(items, after.id, { hops: null });
          }
          const wasTaken = sender ? after.state === "in-progress" : before?.state === "pending";
          if (after.host !== self || !wasTaken || lent || after.state === "canceled") continue;
          // Counting it twice, if the commit is tried again, gives the same count.
          if (!isHeld(after)) messages.guard.tookItem(after.claimedBy ?? after.destination, after.hops ?? 0);
        }
      });
    },
  };
}
