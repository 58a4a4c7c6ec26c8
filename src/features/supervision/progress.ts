import type { Progress } from "../../api/gen/rigmesh/v1/queue.js";
import { OPERATOR } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { isOpen } from "../../api/vocabulary.js";
import { loadAlerts } from "../alerts/list.js";
import { isWaiting } from "../queue/item.js";
import type { ItemRow } from "../queue/tables.js";
import { waitsOf } from "../queue/waits.js";
import type { Wait } from "./context.js";
import type { Supervision } from "./supervision.js";
import { lastHandedOut } from "./work.js";

/** The alerts that mean that an item does not move until a person acts. A question is an ordinary wait. */
const ITEM_ALERTS = ["item.stuck", "item.orphaned", "guard.tripped"];
const SEAT_ALERTS = ["seat.exited", "seat.stalled", "seat.signed_out", "seat.limited", "budget.reached"];

function waiting(reason: string, since: number, until?: number | null): Progress {
  return { state: "waiting", reason, since: isoTime(since), until: isoTime(until ?? null) };
}

function waitingFor({ what, since, until }: Wait, item: ItemRow): Progress {
  return waiting(`it waits for ${what}`, since ?? item.updatedAt, until);
}

async function waitingItsTurn({ parts: { store } }: Supervision, { id, turn, createdAt }: ItemRow): Promise<Progress> {
  const left = (await waitsOf(store.db, [id])).map(({ awaited }) => awaited).sort();
  if (left.length === 0) return waiting("it waits for its start time", createdAt, turn?.notBefore);
  return waiting(
    `it waits for ${left[0]}${left.length > 1 ? ` and ${left.length - 1} more` : ""} to be done`,
    createdAt,
  );
}

async function inAlert({ parts }: Supervision, codes: string[], subject: string): Promise<Progress | undefined> {
  const ids = codes.flatMap((code) => parts.alerts.open.get(code, subject)?.id ?? []);
  const [alert] = ids.length > 0 ? await loadAlerts(parts.store.db, ids) : [];
  return (
    alert && { state: "stuck", reason: `${alert.summary} See the alert ${alert.id}.`, since: isoTime(alert.since) }
  );
}

/** How far the seat is from finishing, or from taking, an item. */
async function progressAt(supervision: Supervision, name: string, item: ItemRow): Promise<Progress> {
  const { seats, store, itemStore, alerts } = supervision.parts;
  const state = seats.monitor.stateOf(name);
  const since = Math.max(state?.since ?? 0, item.updatedAt);
  const alerted = await inAlert(supervision, SEAT_ALERTS, name);
  if (alerted) return alerted;
  const condition = seats.monitor.conditionOf(name);
  if (condition) {
    const reasons = {
      restarting: `${name} is being restarted`,
      unstartable: `${name} could not be restarted`,
      limited: `${name} is at its usage limit`,
      failing: `the model of ${name} failed, and is tried again`,
    };
    return waiting(reasons[condition.state], condition.since, condition.until);
  }
  if (state?.activity === "needs_input") {
    const alert = alerts.open.get("seat.asking", name);
    return waiting(`${name} waits for a person's answer${alert ? ` to the alert ${alert.id}` : ""}`, since);
  }
  const claimed = item.claimedBy !== null;
  const seat = seats.registry.seat(name);
  const blocker = seats.registry.blocker(name);
  const working: Progress = { state: "working", reason: `${name} has it`, since: isoTime(item.claimedAt) };
  // A lease shows that the holder lives, and it need not be the seat's own program.
  if (claimed && (item.leaseMs !== null || state?.activity === "running")) return working;
  if (blocker) return waiting(`it waits for ${name}: ${blocker}`, since);
  const named = supervision.namedWait(item, name);
  if (named) return waitingFor(named, item);
  if (state?.activity === "running") return waiting(`it waits its turn at ${name}, which is busy`, item.updatedAt);
  if (!seat?.entry.watched) return claimed ? working : waiting(`it waits for ${name} to claim it`, item.updatedAt);
  const handedOut = await lastHandedOut(store.db, name, itemStore.self, item.seq);
  if (handedOut) return waiting(`${name} waits for ${handedOut.id}, which it handed out`, handedOut.createdAt);
  const { reminders, stuck } = supervision.records.get(name);
  if (stuck.length > 0) return waiting(`it waits its turn at ${name}, behind ${stuck[0]}, which is stuck`, since);
  const step = reminders.some(({ id }) => id === item.id) ? "has been reminded" : "has yet to be reminded";
  return waiting(`${name} is idle, and ${step}`, since, supervision.supervisor(name)?.dueAt);
}

/** Whether an open item of this host is being worked on, what it waits for, or which alert it is in. */
export async function progressOf(supervision: Supervision, item: ItemRow): Promise<Progress | undefined> {
  const { seats, itemStore } = supervision.parts;
  const { id, state, host, destination, blockedOn, updatedAt } = item;
  if (!isOpen(state)) return undefined;
  const alerted = await inAlert(supervision, ITEM_ALERTS, id);
  if (alerted) return alerted;
  const named = supervision.waits.map((source) => source.forItem?.(id)).find(Boolean);
  if (named) return waitingFor(named, item);
  if (host !== itemStore.self) return waiting(`it waits for word from ${host}`, updatedAt);
  if (isWaiting(item)) return waitingItsTurn(supervision, item);
  if ((blockedOn ?? destination) === OPERATOR) return waiting("it waits for a person's answer", updatedAt);
  if (blockedOn !== null) return waiting(`it is blocked on ${blockedOn}`, updatedAt, item.wakeAt);

  const owner = item.claimedBy ?? destination;
  const replicas = seats.registry.replicas(owner).map(({ name }) => name);
  await seats.monitor.catchUp([owner, ...replicas]);
  const [first = owner] = replicas;
  const remote = itemStore.remoteReplicas.of(owner);
  if (replicas.some((name) => supervision.isAble(name)) || remote.some(({ able }) => able))
    return waiting(`it waits for a replica of ${destination} to take it`, updatedAt);
  const [away] = replicas.length === 0 ? remote : [];
  if (away) return waiting(`it waits for ${away.seat}: ${away.why ?? "its model fails"}`, updatedAt);
  return progressAt(supervision, first, item);
}
