import { RigError } from "../../api/errors.js";
import { OPERATOR } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, choice } from "../alerts/definition.js";
import type { Link } from "../hosts/link.js";
import { followerOf } from "../queue/item.js";
import type { ItemStore } from "../queue/item-store.js";
import { oldestWork } from "./oldest-work.js";

/** How long `retry` waits for the host. */
const RETRY_WAIT_MS = 5000;

function downAlert({ peer, problem, lastSeenAt }: Link, workSince: number): AlertDraft {
  const summary = `${peer.id} is down, and work waits for it.`;
  return {
    subject: peer.id,
    since: Math.max(lastSeenAt ?? 0, workSince),
    summary,
    detail: problem?.message,
    body: [summary, problem?.message].filter(Boolean).join(" "),
    choices: [choice("retry", "Try again")],
    from: { seat: OPERATOR, host: peer.id },
    action: `rig host doctor ${peer.id}`,
  };
}

/**
 * Linked hosts that are down while a message is on its way to them, an item that this host sent is open there,
 * an item here waits for their word, or a pool has items and none of its replicas is on a host that is up.
 */
export function defineHostAlerts(alerts: Alerts, itemStore: ItemStore): void {
  const { mesh, messages, onChange, seats, self, counts } = itemStore;
  const { messageStore } = messages;

  /** The hosts of a pool's replicas, if its home is here and all of them are down. */
  function hostsAway(pool: string): string[] {
    const layout = seats.layouts.of(pool);
    const hosts = layout?.home === self ? layout.replicas(pool).map(({ host }) => host) : [];
    return hosts.some((host) => host === self || mesh.findLink(host)?.state === "up") ? [] : hosts;
  }

  /** A link that has not been tried yet, as after a restart, keeps the alert that it has. */
  async function alertsNow(tx: Transaction): Promise<AlertDraft[]> {
    const drafts: AlertDraft[] = [];
    for (const link of mesh.links()) {
      const { state, peer } = link;
      if (state === "up" || (state === "connecting" && down.occurrence(peer.id, tx) === undefined)) continue;
      const pools = counts.destinations("pending").filter((pool) => hostsAway(pool).includes(peer.id));
      const since = await oldestWork(tx.db, self, peer.id, pools);
      if (since !== undefined) drafts.push(downAlert(link, since));
    }
    return drafts;
  }

  const down = alerts.define({
    code: "host.down",
    severity: "critical",
    kind: "host",
    answer: async ({ alert: { subject: host } }) => {
      const link = mesh.link(host);
      link.redial();
      if (await link.reach(RETRY_WAIT_MS)) return;
      const message = `${host} is still down. ${link.problem?.message ?? ""}`.trim();
      throw new RigError("host_unreachable", message, `See \`rig host doctor ${host}\`.`, { host });
    },
    causes: { subjects: async (tx) => (await alertsNow(tx)).map(({ subject }) => subject), describe: alertsNow },
  });

  function workChanged(tx: Transaction, host: string, waits: boolean): void {
    const link = mesh.findLink(host);
    if (link?.state !== "down") return;
    // Whether other work still waits takes a read, which is left to a later commit.
    if (!waits) tx.afterCommit(down.reconcileSoon);
    else if (down.occurrence(host, tx) === undefined) down.raise(tx, downAlert(link, tx.now));
  }
  messageStore.onChange.push((tx, { host, stage }) => workChanged(tx, host, stage === "away"));
  onChange.push((tx, changes) => {
    for (const { before, after } of changes) {
      workChanged(tx, after.host, isOpen(after.state));
      if (before?.turn && after.host === self) workChanged(tx, followerOf(after), false);
      for (const host of hostsAway(after.destination)) workChanged(tx, host, after.state === "pending");
    }
  });
  mesh.on("link", down.reconcileSoon);
  mesh.membership.onRemove.push(async (tx, host) => down.clear(tx, host));
}
