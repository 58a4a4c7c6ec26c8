import type { Caller } from "../../api/caller.js";
import { parseUserJson } from "../../api/data.js";
import { RigError, refusalOnly } from "../../api/errors.js";
import type { FinishRequest, TakeRequest, WorkerLogRequest } from "../../api/gen/rigmesh/v1/workers.js";
import { checkId, OPERATOR } from "../../api/names.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { Masker } from "../../base/masker.js";
import type { Store } from "../../platform/store/store.js";
import type { Timer } from "../../platform/timer/timer.js";
import { LogQuota, logWriter, type NewLogEntry } from "../logs/task-log.js";
import { type Notice, preview } from "../messages/notices.js";
import { changeFrom, changeItems } from "../queue/change.js";
import { lastTransition } from "../queue/item.js";
import type { ItemChange } from "../queue/item-store.js";
import type { Queue } from "../queue/queue.js";
import { type ItemRow, items } from "../queue/tables.js";
import { MAX_ATTEMPTS } from "../queue/transitions.js";
import { heldBy, Leases } from "./leases.js";
import { PoolNudger } from "./pools.js";

const LEASE_MS = { least: 1000, most: 7 * 86_400_000 };

/** The node's side of programs that take items, whether they live in a seat or use the library. */
export class Workers {
  readonly leases: Leases;
  readonly #nudger: PoolNudger;
  readonly #storeLog: (entry: NewLogEntry) => Promise<unknown>;
  /** By item. */
  readonly #logQuotas = new BoundedCache<string, LogQuota>(10_000);

  constructor(
    private readonly store: Store,
    private readonly queue: Queue,
    timer: Timer,
  ) {
    const { itemStore } = queue;
    this.leases = new Leases(store, itemStore, timer);
    this.#storeLog = logWriter(store);
    this.#nudger = new PoolNudger(store, itemStore, timer);
    itemStore.onChange.push((tx, changes) => {
      const notices = changes.flatMap((change) => outOfAttemptsNotices(change, itemStore.self));
      return notices.length > 0 ? itemStore.messages.notify(tx, notices) : undefined;
    });
  }

  async stop(): Promise<void> {
    await Promise.all([this.leases.stop(), this.#nudger.stop()]);
  }

  async take(request: TakeRequest, caller: Caller, signal: AbortSignal): Promise<ItemRow[]> {
    const { leaseMs: ms, count, waitMs, known } = request;
    const holder = checkId(request.holder);
    this.queue.itemStore.requireMember(caller.seat);
    if (ms < LEASE_MS.least || ms > LEASE_MS.most) {
      throw new RigError("invalid_argument", `A lease cannot last ${ms / 1000} s.`, "Give from one second to a week.");
    }
    if (known) {
      // Reading in a write waits for the commit of the call whose answer was lost.
      const held = await this.store.write((tx) => tx.db.select().from(items).where(heldBy(holder)).execute());
      const attempts = new Map(known.claims.map(({ id, attempt }) => [id, attempt]));
      const missed = held.filter(({ id, attempt }) => attempts.get(id) !== attempt);
      if (missed.length > 0) return missed;
    }
    return this.queue.next(caller, count, waitMs, signal, { holder, ms });
  }

  async finish({ failed, secrets, ...request }: FinishRequest, caller: Caller): Promise<void> {
    if (secrets.length > 0)
      request.resultJson &&= new Masker(secrets).json(parseUserJson("result", request.resultJson));
    const state = failed ? "failed" : request.resultJson === undefined ? undefined : "done";
    const answer = changeFrom({
      ...request,
      verb: state === "done" ? "done" : "update",
      state,
      reopen: false,
    });
    const change = state ? answer : { ...answer, verb: "retry" as const };
    const outcome = await this.queue.apply({ id: request.id, change, caller }).catch(refusalOnly);
    // The same attempt has closed it the same way: this is a repeat.
    if (outcome instanceof RigError && !(state && outcome.fields.state === state)) throw outcome;
  }

  async leave(holder: string, caller: Caller): Promise<void> {
    checkId(holder);
    await this.store.write(async (tx) => {
      const held = await tx.db.select({ id: items.id }).from(items).where(heldBy(holder));
      const change = { verb: "unclaim", note: "The worker stopped." } as const;
      await changeItems(
        tx,
        this.queue.itemStore,
        held.map(({ id }) => ({ id, change, caller })),
      );
    });
  }

  async log({ task, item, text }: WorkerLogRequest, { seat }: Caller): Promise<void> {
    const quota = this.#logQuotas.get(item) ?? this.#logQuotas.set(checkId(item), new LogQuota());
    if (quota.spent) return;
    await this.#storeLog({ task: checkId(task), kind: "worker", source: seat, level: "info", text: quota.take(text) });
  }
}

/** Tells the operator of an item that has used up its attempts, whoever its source is. */
function outOfAttemptsNotices({ after }: ItemChange, self: string): Notice[] {
  const last = lastTransition(after);
  if (after.host !== self || after.state !== "failed" || last?.verb !== "retry") return [];
  const lines = [
    `Queue item ${after.id} for ${after.destination} failed after ${MAX_ATTEMPTS} attempts. ${last.note ?? ""}`,
    `Summary: ${after.summary ?? preview(after.body)}`,
    `See \`rig logs --task ${after.taskId ?? after.id}\`.`,
  ];
  return [{ to: OPERATOR, body: lines.join("\n"), merge: { topic: "given-up", subject: after.id } }];
}
