import type { Caller } from "../../api/caller.js";
import { parseUserJson } from "../../api/data.js";
import { RigError, refusalOnly } from "../../api/errors.js";
import type { Claim, FinishRequest, TakeRequest, WorkerLogRequest } from "../../api/gen/rigmesh/v1/workers.js";
import { checkId, OPERATOR } from "../../api/names.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { Masker } from "../../base/masker.js";
import type { Store } from "../../platform/store/store.js";
import type { Timer } from "../../platform/timer/timer.js";
import { LogQuota, logWriter, type NewLogEntry } from "../logs/task-log.js";
import { type Notice, preview } from "../messages/notices.js";
import { changeFrom } from "../queue/change.js";
import { lastTransition, loadItems } from "../queue/item.js";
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
    this.leases = new Leases(store, queue, timer);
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
      const attempts = new Map(known.claims.map(({ id, attempt }) => [id, attempt]));
      const missed = (await this.#claimsOf(holder)).filter(({ id, attempt }) => attempts.get(id) !== attempt);
      const rows = await loadItems(
        this.store.db,
        missed.map(({ id }) => id),
      );
      const held = [...rows.values()].filter((row) => row.state === "in-progress" && row.holder === holder);
      if (held.length > 0) return held;
    }
    return this.queue.next(caller, count, waitMs, signal, { holder, ms });
  }

  async finish(request: FinishRequest, caller: Caller): Promise<void> {
    const { id, attempt, failed, note, secrets, files } = request;
    let { resultJson } = request;
    if (secrets.length > 0) resultJson &&= new Masker(secrets).json(parseUserJson("result", resultJson));
    const state = failed ? "failed" : resultJson === undefined ? undefined : "done";
    const verb = state === "done" ? "done" : "update";
    const change = changeFrom({
      id,
      verb,
      state,
      attempt,
      resultJson,
      note,
      files,
      change: request.change,
      reopen: false,
    });
    if (!state) change.verb = "retry";
    const outcome = await this.queue.apply({ id, change, caller }).catch(refusalOnly);
    // The same attempt has closed it the same way: this is a repeat.
    if (outcome instanceof RigError && !(state && outcome.fields.state === state)) throw outcome;
  }

  async leave(holder: string, caller: Caller): Promise<void> {
    checkId(holder);
    const note = "The worker stopped.";
    await this.queue.applyAll(
      (await this.#claimsOf(holder)).map(({ id, attempt }) => ({
        id,
        change: { verb: "unclaim", attempt, note },
        caller,
      })),
    );
  }

  async log({ task, item, text }: WorkerLogRequest, { seat }: Caller): Promise<void> {
    const quota = this.#logQuotas.get(item) ?? this.#logQuotas.set(checkId(item), new LogQuota());
    if (quota.spent) return;
    await this.#storeLog({ task: checkId(task), kind: "worker", source: seat, level: "info", text: quota.take(text) });
  }

  /** Reading in a write waits for the commit of a call whose answer was lost. */
  #claimsOf(holder: string): Promise<Claim[]> {
    const { id, attempt } = items;
    return this.store.write((tx) => tx.db.select({ id, attempt }).from(items).where(heldBy(holder)).execute());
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
