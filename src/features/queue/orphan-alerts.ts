import { OPERATOR } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import type { AlertDraft } from "../alerts/definition.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import { CANCEL, REASSIGN, reassignOrCancel } from "./alert-choices.js";
import { loadItems, ownerOf, REMOVED_HOST } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { summaryOf } from "./notices.js";
import { findOrphans } from "./orphans.js";
import type { ItemRow } from "./tables.js";

/** How many alerts the commit that removes a seat raises. The rest follow in later commits. */
const RAISED_AT_ONCE = 50;

/** Open items whose seat or host was removed, or the host of what they wait for. */
export function defineOrphanAlerts(alerts: Alerts, itemStore: ItemStore, seats: SeatRegistry): void {
  const { self, mesh } = itemStore;

  function isOrphan(item: ItemRow): boolean {
    if (!isOpen(item.state)) return false;
    if (item.host !== self) return mesh.registry.get(item.host) === undefined;
    if (item.blockedOn === REMOVED_HOST) return true;
    const seat = item.claimedBy ?? item.destination;
    return seat !== OPERATOR && itemStore.member(seat) === undefined && seats.layouts.hostOf(seat) === undefined;
  }

  function orphanAlert(item: ItemRow): AlertDraft {
    const { id, host, history } = item;
    const from = ownerOf(item);
    const stranded = item.blockedOn === REMOVED_HOST;
    const summary = stranded
      ? `${id} waits for an item on a host that was removed.`
      : `${id} has no owner: ${host === self ? `the seat ${from.seat}` : `the host ${host}`} was removed.`;
    // Removing a host blocks its items.
    const removal = host === self && !stranded ? undefined : history.findLast(({ verb }) => verb === "block");
    const detail = [summaryOf(item), removal?.note].filter(Boolean).join("\n");
    return {
      subject: id,
      since: removal && Date.parse(removal.ts),
      summary,
      detail,
      body: `${summary}\n${detail}`,
      choices: [REASSIGN, CANCEL],
      from,
      action: `rig queue handoff ${id} --to SEAT`,
    };
  }

  /** The ids of the open items that are orphans if this host has just these seats and pools. */
  async function orphansAmong(tx: Transaction, names: string[]): Promise<string[]> {
    const hosts = [self, ...mesh.registry.all().map(({ id }) => id)];
    // The item of a seat or pool on another host is passed on there.
    const elsewhere: string[] = [];
    for (const { name: rig } of seats.layouts.all())
      elsewhere.push(...namesOf((await seats.layouts.read(tx, rig))?.seats.filter(({ host }) => host !== self) ?? []));
    return findOrphans(tx.db, { self, hosts, seats: [OPERATOR, ...names, ...elsewhere] });
  }

  const orphaned = alerts.define({
    code: "item.orphaned",
    severity: "warning",
    kind: "item",
    answer: (answer) => reassignOrCancel(alerts, itemStore, answer),
    causes: {
      subjects: (tx) => orphansAmong(tx, namesOf(seats.all())),
      describe: async (tx, ids) => [...(await loadItems(tx.db, ids)).values()].filter(isOrphan).map(orphanAlert),
    },
  });

  itemStore.onChange.push((tx, changes) => {
    for (const { before, after, sender } of changes) {
      if (orphaned.occurrence(after.id, tx) !== undefined) {
        if (!isOrphan(after)) orphaned.clear(tx, after.id);
        continue;
      }
      // An item of this host had its seat when it was made, and `onSave` sees that seat go.
      const mayBeOrphan =
        sender ||
        after.host !== self ||
        after.blockedOn === REMOVED_HOST ||
        (before !== undefined && !isOpen(before.state));
      if (mayBeOrphan && isOrphan(after)) orphaned.raise(tx, orphanAlert(after));
    }
  });

  seats.onSave.push(async (tx, rig, record) => {
    const others = seats.all().filter((seat) => seat.rig !== rig);
    const names = new Set(namesOf([...others, ...(record?.plan.seats ?? [])]));
    if (alerts.open.count("item.orphaned") === 0 && namesOf(seats.all()).every((name) => names.has(name))) return;
    const ids = new Set(await orphansAmong(tx, [...names]));
    orphaned.keepOnly(tx, (id) => ids.has(id));
    const fresh = [...ids].filter((id) => orphaned.occurrence(id, tx) === undefined);
    for (const item of (await loadItems(tx.db, fresh.slice(0, RAISED_AT_ONCE))).values())
      orphaned.raise(tx, orphanAlert(item));
    // Also covers the items that this commit changes later, while the registry still has the old seats.
    tx.afterCommit(orphaned.reconcileSoon);
  });
  seats.layouts.on("change", orphaned.reconcileSoon);
}

function namesOf(seats: Array<{ name: string; pool?: string | undefined }>): string[] {
  return seats.flatMap(({ name, pool }) => (pool ? [name, pool] : [name]));
}
